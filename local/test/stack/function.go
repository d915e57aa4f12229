package stack

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Function is a Lambda function.
type Function struct {
	// Name is its folder under functions/, and ID its name in the template.
	Name, ID       string
	Variables      map[string]string
	TimeoutSeconds int
	MemoryMB       int
	Scheduled      bool

	Policy
}

// Policy is an IAM policy document.
type Policy struct{ Statement []statement }

type statement struct {
	Effect           string
	Action, Resource oneOrMore
	Condition        struct{ StringEquals map[string]string }
}

type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' {
		raw = slices.Concat([]byte("["), raw, []byte("]"))
	}
	return json.Unmarshal(raw, (*[]string)(o))
}

func (t *template) functions() (map[string]*Function, error) {
	functions := map[string]*Function{}
	for id, r := range t.Resources {
		if r.Type != "AWS::Serverless::Function" {
			continue
		}
		var p struct {
			CodeURI             string
			Timeout, MemorySize int
			Environment         struct{ Variables map[string]string }
			Events              map[string]struct{ Type string }
			Policies            []json.RawMessage
		}
		// Decoding one over the other merges them as SAM does.
		if err := errors.Join(json.Unmarshal(t.Globals.Function, &p), json.Unmarshal(r.Properties, &p)); err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
		f := &Function{Name: path.Base(p.CodeURI), ID: id, Variables: p.Environment.Variables, TimeoutSeconds: p.Timeout, MemoryMB: p.MemorySize}
		for _, event := range p.Events {
			f.Scheduled = f.Scheduled || event.Type == "Schedule"
		}
		for _, raw := range p.Policies {
			document, err := t.policy(raw)
			if err != nil {
				return nil, fmt.Errorf("a policy of %s: %w", id, err)
			}
			f.Statement = append(f.Statement, document.Statement...)
		}
		functions[f.Name] = f
	}
	return functions, nil
}

// policy reads a policy that is given in place, or as a reference.
func (t *template) policy(raw json.RawMessage) (Policy, error) {
	var id string
	var managed struct{ PolicyDocument Policy }
	if json.Unmarshal(raw, &id) == nil {
		err := json.Unmarshal(t.Resources[id].Properties, &managed)
		return managed.PolicyDocument, err
	}
	err := json.Unmarshal(raw, &managed.PolicyDocument)
	return managed.PolicyDocument, err
}

// Allows reports whether the policy allows an action on a resource,
// in a request with the given condition keys.
func (p Policy) Allows(action, resource string, keys map[string]string) bool {
	return slices.ContainsFunc(p.Statement, func(s statement) bool {
		for key, want := range s.Condition.StringEquals {
			if keys[key] != want {
				return false
			}
		}
		namesAction := func(pattern string) bool {
			matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(action)) // A malformed pattern allows nothing.
			return matched
		}
		return s.Effect == "Allow" && slices.ContainsFunc(s.Action, namesAction) && slices.ContainsFunc(s.Resource, func(pattern string) bool {
			prefix, wild := strings.CutSuffix(pattern, "*")
			return pattern == resource || wild && strings.HasPrefix(resource, prefix)
		})
	})
}
