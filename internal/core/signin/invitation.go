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
	errBadInvitation      = fault.New(fault.Forbidden, "This invitation was used or withdrawn, or has expired. Ask the administrator for another.")
)

// Invitation lets one person make an account while registration is closed.
type Invitation struct {
	ID        string    `json:"id"`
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

// redeemInvitation fails with FORBIDDEN unless linkToken is an open invitation.
func (s *Service) redeemInvitation(ctx context.Context, linkToken, accountID string) ([]store.Change, error) {
	if linkToken == "" {
		return nil, errRegistrationClosed
	}
	claims, ok := s.readLinkToken(token.Invitation, linkToken)
	if !ok {
		return nil, errBadInvitation
	}
	invitation := InvitationAt(claims.ID)
	if err := store.Load(ctx, s.Store, invitation); err != nil {
		return nil, err
	}
	if !invitation.Exists() || invitation.Value.UsedBy != "" {
		return nil, errBadInvitation
	}
	invitation.Value.UsedBy = accountID
	return []store.Change{invitation.Put()}, nil
}
