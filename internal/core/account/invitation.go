package account

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	invitationLifetime = 7 * 24 * time.Hour
	invitationKind     = "inv"
	invitations        = "invitations"
)

var (
	errClosed        = fault.New(fault.Forbidden, "This instance takes no new accounts. Ask its administrator for an invitation.")
	errBadInvitation = fault.New(fault.Forbidden, "This invitation was used or withdrawn, or has expired. Ask the administrator for another.")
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

func invitationAt(id string) *store.Record[Invitation] {
	return store.At[Invitation](store.Key{Partition: invitations, Sort: id})
}

// Invite returns a link that is shown only this once.
func (s *Service) Invite(ctx context.Context, actor Actor, note string) (link string, err error) {
	if err := actor.requireFreshRole(Admin); err != nil {
		return "", err
	}
	now := s.Now().UTC()
	invitation := invitationAt(ids.New(invitationKind, now))
	invitation.Value = Invitation{ID: invitation.Key.Sort, Note: label.Clean(note), CreatedAt: now, ExpiresAt: now.Add(invitationLifetime)}
	if err := store.Save(ctx, s.Store, s.audited(actor, actor.AccountID, "instance.invitation_created", "An invitation was created.", invitation.Put())...); err != nil {
		return "", err
	}
	return ticketLink(s.Tokens, token.Invitation, invitation.Value.ID, invitation.Value.ExpiresAt), nil
}

// Invitations lists invitations, newest first.
func (s *Service) Invitations(ctx context.Context, actor Actor, paging store.Paging) (store.Page[Invitation], error) {
	if err := actor.RequireRole(Admin); err != nil {
		return store.Page[Invitation]{}, err
	}
	records, err := store.Query[Invitation](ctx, s.Store, store.Range{Partition: invitations, Descending: true, Paging: paging.Bounded()})
	page := store.Page[Invitation]{Next: records.Next}
	for _, record := range records.Items {
		page.Items = append(page.Items, record.Value)
	}
	return page, err
}

// WithdrawInvitation makes an invitation's link useless.
func (s *Service) WithdrawInvitation(ctx context.Context, actor Actor, id string) error {
	if err := actor.RequireRole(Admin); err != nil {
		return err
	}
	return store.Retry(ctx, func() error {
		invitation := invitationAt(id)
		if err := store.Load(ctx, s.Store, invitation); err != nil {
			return err
		}
		if !invitation.Exists() {
			return fault.New(fault.NotFound, "There is no invitation with that ID.")
		}
		if invitation.Value.UsedBy != "" {
			return fault.New(fault.Conflict, "This invitation was already used. Disable the account instead.")
		}
		return store.Save(ctx, s.Store, s.audited(actor, actor.AccountID, "instance.invitation_withdrawn", "An invitation was withdrawn.", invitation.Delete())...)
	})
}

// redeemInvitation fails with FORBIDDEN unless ticket is an open invitation.
func (s *Service) redeemInvitation(ctx context.Context, ticket, accountID string) ([]store.Change, error) {
	if ticket == "" {
		return nil, errClosed
	}
	claims, ok := s.readTicket(token.Invitation, ticket)
	if !ok {
		return nil, errBadInvitation
	}
	invitation := invitationAt(claims.ID)
	if err := store.Load(ctx, s.Store, invitation); err != nil {
		return nil, err
	}
	if !invitation.Exists() || invitation.Value.UsedBy != "" {
		return nil, errBadInvitation
	}
	invitation.Value.UsedBy = accountID
	return []store.Change{invitation.Put()}, nil
}
