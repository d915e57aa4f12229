package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/signin"
)

type newInvitation struct {
	Note string `json:"note,omitempty" doc:"Whom it is for"`
}

type invitationLink struct {
	URL string `json:"url" doc:"Works once, and is not shown again"`
}

type invitationList struct {
	Invitations []signin.Invitation `json:"invitations"`
	NextCursor  string              `json:"nextCursor,omitempty"`
}

func (r *Registry) invitationOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "create_invitation", Title: "Invite someone", Tag: "admin",
			Description: "Make a link with which one person can register while registration is closed. Needs a fresh sign-in.",
			Class:       access.Owner, Role: account.Admin, Route: "POST /api/admin/invitations", Created: true,
		}, func(ctx context.Context, caller *access.Caller, in newInvitation) (invitationLink, error) {
			link, err := r.Admin.Invite(ctx, caller.Actor, in.Note)
			return invitationLink{link}, err
		}),
		operation(Operation{
			ID: "list_invitations", Title: "List invitations", Tag: "admin",
			Description: "List recent invitations, used ones too.",
			Class:       access.Owner, Role: account.Admin, Route: "GET /api/admin/invitations",
		}, func(ctx context.Context, caller *access.Caller, in Paging) (invitationList, error) {
			page, err := r.Admin.Invitations(ctx, caller.Actor, in.bounded())
			return invitationList{items(page), page.Next}, err
		}),
		operation(Operation{
			ID: "withdraw_invitation", Title: "Withdraw an invitation", Tag: "admin",
			Description: "Make an invitation's link stop working.",
			Class:       access.Owner, Role: account.Admin, Route: "DELETE /api/admin/invitations/{id}",
		}, func(ctx context.Context, caller *access.Caller, in byID) (done, error) {
			return ok(r.Admin.WithdrawInvitation(ctx, caller.Actor, in.ID))
		}),
	}
}
