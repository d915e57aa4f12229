package signin

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// InvitationPartition holds every invitation, keyed by ID.
const InvitationPartition = "invitations"

var (
	errRegistrationClosed = fault.New(fault.Forbidden, "This instance takes no new accounts. Ask its administrator for an invitation.")
)

// Invitation lets one person make an account while registration is closed.
type Invitation struct {
	ID string `json:"id"`
	// Note becomes the name of the account.
	Note      string    `json:"note,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt"`
	// UsedBy is the ID of the account that was made with it.
	UsedBy string `json:"usedBy,omitempty"`
}

// DropAfter keeps an invitation in the list for a month after it expires.
func (i Invitation) DropAfter() time.Time { return i.ExpiresAt.AddDate(0, 1, 0) }

// InvitationAt returns an invitation's record, not yet loaded.
func InvitationAt(id string) *store.Record[Invitation] {
	return store.At[Invitation](store.Key{Partition: InvitationPartition, Sort: id})
}

// InvitationLink returns the sign-in link that redeems an invitation.
func InvitationLink(tokens token.Signer, invitation Invitation) string {
	return signInLink(tokens, token.Invitation, invitation.ID, invitation.ExpiresAt)
}

// openInvitation fails with FORBIDDEN unless linkToken is an invitation that can be used.
func (s *Service) openInvitation(ctx context.Context, linkToken string) (*store.Record[Invitation], error) {
	if linkToken == "" {
		return nil, errRegistrationClosed
	}
	const remedy = "Ask the administrator for another."
	claims, err := s.readLinkToken(token.Invitation, linkToken, remedy)
	if err != nil {
		return nil, err
	}
	invitation := InvitationAt(claims.ID)
	switch err := store.Load(ctx, s.Store, invitation); {
	case err != nil:
		return nil, err
	case !invitation.Exists():
		return nil, fault.New(fault.Forbidden, "This invitation was withdrawn. %s", remedy)
	case invitation.Value.UsedBy != "":
		return nil, fault.New(fault.Forbidden, "This invitation was used already. If that was you, sign in. Otherwise ask the administrator for another.")
	default:
		return invitation, nil
	}
}
