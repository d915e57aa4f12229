package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
)

type mailAddress struct {
	Email string `json:"email"`
}

type mailCode struct {
	Code string `json:"code"`
}

func (r *Registry) mailOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "request_email", Title: "Set the mail address", Tag: "account",
			Description: "Mail a code to the address that approval codes should go to. Needs a fresh sign-in.",
			Class:       access.Owner, Route: "POST /api/account/email",
		}, func(ctx context.Context, caller *access.Caller, in mailAddress) (done, error) {
			return ok(r.Accounts.RequestEmail(ctx, caller.Actor, in.Email))
		}),
		operation(Operation{
			ID: "confirm_email", Title: "Confirm the mail address", Tag: "account",
			Description: "Make the address that got this code the account's.",
			Class:       access.Owner, Route: "POST /api/account/email/confirm",
		}, func(ctx context.Context, caller *access.Caller, in mailCode) (done, error) {
			return ok(r.Accounts.ConfirmEmail(ctx, caller.Actor, in.Code))
		}),
		operation(Operation{
			ID: "remove_email", Title: "Remove the mail address", Tag: "account",
			Description: "Go back to approving with a passkey or a Nostr signature. Needs a fresh sign-in.",
			Class:       access.Owner, Route: "DELETE /api/account/email",
		}, func(ctx context.Context, caller *access.Caller, _ none) (done, error) {
			return ok(r.Accounts.RemoveEmail(ctx, caller.Actor))
		}),
	}
}
