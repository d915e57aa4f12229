package activity

// ActorKind says in what capacity somebody acted.
type ActorKind string

// The kinds of actor.
const (
	Owner         ActorKind = "owner"
	APIToken      ActorKind = "api_token"
	App           ActorKind = "app"
	Operator      ActorKind = "operator"
	Administrator ActorKind = "administrator"
	Instance      ActorKind = "satchel"
)

// Actor is who did what an entry tells of.
type Actor struct {
	Kind ActorKind `json:"kind" enum:"owner,api_token,app,operator,administrator,satchel"`
	ID   string    `json:"id,omitempty" doc:"An app's connection, or else an account"`
	Name string    `json:"name,omitempty" doc:"As it was then, and unverified"`
}

// Satchel is the actor of whatever the instance does by itself.
var Satchel = Actor{Kind: Instance}

// IsPerson reports whether ID is the account of somebody who acted in person.
func (a Actor) IsPerson() bool {
	return a.Kind == Owner || a.Kind == Operator || a.Kind == Administrator
}

// String is the subject of a sentence. People and apps choose their own names, so a
// name always follows the actor's kind, in quotes.
func (a Actor) String() string {
	var unnamed, named string
	switch a.Kind {
	case Instance:
		return "Satchel"
	case APIToken:
		unnamed, named = "An API token of the owner", "An API token of"
	case App:
		unnamed, named = "An app", "The app"
	case Operator:
		unnamed, named = "An operator", "The operator"
	case Administrator:
		unnamed, named = "An administrator", "The administrator"
	default:
		unnamed, named = "The owner", "The owner"
	}
	if a.Name == "" {
		return unnamed
	}
	return named + " " + Quote(a.Name)
}

// Quote sets a name apart from the sentence around it. No name gives no text.
func Quote(name string) string {
	if name == "" {
		return ""
	}
	return "“" + name + "”"
}
