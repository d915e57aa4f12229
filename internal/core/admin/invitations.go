package admin

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	invitationLifetime = 7 * 24 * time.Hour
	invitationKind     = "inv"
)

// Invite creates an invitation and returns its link, which is not stored. The note
// becomes the name of the account that is made with it.
func (s *Service) Invite(ctx context.Context, actor account.Actor, note string) (link string, err error) {
	if err := actor.RequireFreshRole(account.Admin); err != nil {
		return "", err
	}
	if note, err = account.CheckName(note); err != nil {
		return "", err
	}
	now := s.Now().UTC()
	invitation := signin.InvitationAt(ids.New(invitationKind, now))
	invitation.Value = signin.Invitation{ID: invitation.Key.Sort, Note: note, CreatedAt: now, ExpiresAt: now.Add(invitationLifetime)}
	if err := store.Save(ctx, s.Store, append(s.auditInvitation(actor, "created", "made", invitation.Value), invitation.Put())...); err != nil {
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
		return store.Save(ctx, s.Store, append(s.auditInvitation(actor, "withdrawn", "withdrew", invitation.Value), invitation.Delete())...)
	})
}

func (s *Service) auditInvitation(actor account.Actor, kind, verb string, invitation signin.Invitation) []store.Change {
	action := verb + " an invitation"
	if invitation.Note != "" {
		action += " for " + activity.Quote(invitation.Note)
	}
	return actor.Audit(s.Now(), actor.AccountID, "instance.invitation_"+kind, action)
}
