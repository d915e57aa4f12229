package admin

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	invitationLifetime = 7 * 24 * time.Hour
	invitationKind     = "inv"
)

// Invite creates an invitation and returns its link, which is not stored.
func (s *Service) Invite(ctx context.Context, actor account.Actor, note string) (link string, err error) {
	if err := actor.RequireFreshRole(account.Admin); err != nil {
		return "", err
	}
	now := s.Now().UTC()
	invitation := signin.InvitationAt(ids.New(invitationKind, now))
	invitation.Value = signin.Invitation{ID: invitation.Key.Sort, Note: label.Clean(note), CreatedAt: now, ExpiresAt: now.Add(invitationLifetime)}
	if err := store.Save(ctx, s.Store, actor.Audit(s.Now(), actor.AccountID, "instance.invitation_created", "An invitation was created.", invitation.Put())...); err != nil {
		return "", err
	}
	return signin.InvitationLink(s.Tokens, invitation.Value), nil
}

// Invitations lists invitations, newest first.
func (s *Service) Invitations(ctx context.Context, actor account.Actor, paging store.Paging) (store.Page[signin.Invitation], error) {
	if err := actor.RequireRole(account.Admin); err != nil {
		return store.Page[signin.Invitation]{}, err
	}
	records, err := store.Query[signin.Invitation](ctx, s.Store, store.Range{Partition: signin.InvitationPartition, Descending: true, Paging: paging.Bounded()})
	page := store.Page[signin.Invitation]{Next: records.Next}
	for _, record := range records.Items {
		page.Items = append(page.Items, record.Value)
	}
	return page, err
}

// WithdrawInvitation deletes an unused invitation, so that its link stops working.
func (s *Service) WithdrawInvitation(ctx context.Context, actor account.Actor, id string) error {
	if err := actor.RequireRole(account.Admin); err != nil {
		return err
	}
	return store.Retry(ctx, func() error {
		invitation := signin.InvitationAt(id)
		if err := store.Load(ctx, s.Store, invitation); err != nil {
			return err
		}
		if !invitation.Exists() {
			return fault.New(fault.NotFound, "There is no invitation with that ID.")
		}
		if invitation.Value.UsedBy != "" {
			return fault.New(fault.Conflict, "This invitation was already used. Disable the account instead.")
		}
		return store.Save(ctx, s.Store, actor.Audit(s.Now(), actor.AccountID, "instance.invitation_withdrawn", "An invitation was withdrawn.", invitation.Delete())...)
	})
}
