package connection

import (
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// audit returns the activity entry saying that an actor did something to c.
func (s *Service) audit(by account.Actor, c *Connection, kind, action string, changes ...activity.Change) store.Change {
	entry := by.Entry(c.AccountID, kind, action, changes...)
	entry.ConnectionID = c.ID
	return activity.Record(s.Now(), entry)
}

// AsActor returns the app as an actor with no role.
func (c *Connection) AsActor() account.Actor {
	return account.Actor{AccountID: c.AccountID, Role: account.User, ConnectionID: c.ID, Name: c.Name()}
}

// noun names c in a sentence.
func (c *Connection) noun() string {
	if c.HasKey() {
		return "the agent key " + activity.Quote(c.Name())
	}
	return "the app " + activity.Quote(c.Name())
}

// values puts all that c was given in words.
func (c *Connection) values(owner *account.Account) []activity.Value {
	var wallets []string
	for _, id := range c.WalletIDs {
		wallets = append(wallets, owner.WalletText(id))
	}
	if c.AllWallets {
		wallets = []string{"all, present and future"}
	}
	var end string
	if !c.ExpiresAt.IsZero() {
		end = c.ExpiresAt.UTC().Format("2 Jan 2006 15:04:05 MST")
	}
	return slices.Concat([]activity.Value{
		{Field: "permissions", Text: strings.ReplaceAll(ScopeText(c.Scopes), " ", ", ")},
		{Field: "role passed on", Text: string(c.Role)},
		{Field: "wallets", Text: strings.Join(wallets, ", ")},
	}, account.LimitValues(c.Limits()), account.RuleValues(c.Rules), []activity.Value{{Field: "end", Text: end}})
}

// auditConsent tells of a new OAuth connection: all that it was given or, if it replaces
// others, how it differs from the newest of them.
func (s *Service) auditConsent(owner *account.Account, c *Connection, replaced []*store.Record[Connection]) store.Change {
	action, changes := "connected", activity.Initial(c.values(owner)...)
	if len(replaced) > 0 {
		action, changes = "reconnected", activity.Diff(replaced[0].Value.values(owner), c.values(owner))
	}
	return s.audit(owner.AsOwner(), c, "connection.created", action+" "+c.noun()+" at "+c.Destination.Host, changes...)
}

// auditEnd tells who ended c, and why.
func (s *Service) auditEnd(owner *account.Account, c *Connection) store.Change {
	by, kind, action := account.Actor{}, "connection.revoked", "ended "+c.noun()+", which "+c.EndReason.Phrase()
	switch c.EndReason {
	case Revoked:
		by, action = owner.AsOwner(), "revoked "+c.noun()
	case Replaced:
		by, action = owner.AsOwner(), "replaced "+c.noun()+" by a newer connection"
	case Disconnected:
		by, action = c.AsActor(), "disconnected itself"
	case Expired, Idle:
		kind = "connection.expired"
	case CodeReused, TokenReused, Restored:
	}
	return s.audit(by, c, kind, action, activity.Implied("connection", "live", "ended"))
}
