package connection

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// EndReason is why a connection ended.
type EndReason string

// The reasons.
const (
	Revoked      EndReason = "revoked"
	Disconnected EndReason = "disconnected"
	Replaced     EndReason = "replaced"
	Expired      EndReason = "expired"
	Idle         EndReason = "idle"
	CodeReused   EndReason = "code_reused"
	TokenReused  EndReason = "token_reused"
	Restored     EndReason = "restored"
)

// Phrase completes the sentence "The connection …".
func (r EndReason) Phrase() string {
	switch r {
	case Disconnected:
		return "was revoked by the app itself"
	case Replaced:
		return "was revoked and replaced by a newer one"
	case Expired:
		return "expired at the time that the owner set"
	case Idle:
		return "expired after 30 days without use"
	case CodeReused:
		return "was revoked because its authorization code was used twice"
	case TokenReused:
		return "was revoked because an old refresh token was used again"
	case Restored:
		return "was revoked when the instance was restored from a backup"
	default:
		return "was revoked by the owner"
	}
}

// Explain is the error message for the app.
func (r EndReason) Explain() string {
	return "This connection " + r.Phrase() + ". Connect the app again."
}

// ExplainEnd is the error message for whoever uses c after it has ended.
func (c *Connection) ExplainEnd(reason EndReason) string {
	if c.HasKey() {
		return "This agent key " + reason.Phrase() + ". The owner can make a new one under Connected apps."
	}
	return reason.Explain()
}

// Revoke ends one of the actor's connections, or the one that has replaced it. It also
// voids the codes that are not redeemed yet. Doing it again is no error.
func (s *Service) Revoke(ctx context.Context, actor account.Actor, id string) error {
	return s.end(ctx, actor.AccountID, id, Revoked)
}

func (s *Service) end(ctx context.Context, accountID, id string, reason EndReason) error {
	return store.Retry(ctx, func() error {
		owner, c, live := account.At(accountID), At(accountID, id), liveIndexAt(accountID)
		if err := store.Load(ctx, s.Store, owner, c, live); err != nil {
			return err
		}
		if !c.Exists() {
			return errNotFound
		}
		// The app chooses when to redeem a code, so the owner may be looking at an earlier connection.
		for reason == Revoked && c.Value.ReplacedBy != "" {
			c = At(accountID, c.Value.ReplacedBy)
			if err := store.Load(ctx, s.Store, c); err != nil {
				return err
			}
		}
		voidsCodes := reason == Revoked && !c.Value.HasKey()
		if voidsCodes {
			live.Value.Revocations++
		}
		changes := []store.Change{c.Unchanged()}
		if c.Value.EndedAt.IsZero() {
			changes = s.markEnded(&owner.Value, c, &live.Value, reason)
		} else if !voidsCodes {
			return nil
		}
		return store.Save(ctx, s.Store, append(changes, live.Put())...)
	})
}

// markEnded returns the changes that end c. It also removes c from live, which the caller
// must commit.
func (s *Service) markEnded(owner *account.Account, c *store.Record[Connection], live *liveIndex, reason EndReason) []store.Change {
	c.Value.EndedAt, c.Value.EndReason = s.Now().UTC(), reason
	live.remove(c.Value.ID)
	return append(s.event(owner, &c.Value), c.Put(), s.auditEnd(owner, &c.Value))
}
