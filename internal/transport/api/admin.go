package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/address"
)

type userSearch struct {
	Query string `json:"query,omitempty" doc:"A name, or one account's ID or Nostr key, npub or hex"`
	Paging
}

type userList struct {
	Users      []account.Profile `json:"users"`
	NextCursor string            `json:"nextCursor,omitempty"`
}

type anyActivity struct {
	AccountID string `json:"accountId,omitempty" doc:"From list_users"`
	ActivityFilter
}

// OfUser names another account.
type OfUser struct {
	AccountID string `json:"accountId" minLength:"1" doc:"From list_users"`
}

type userRole struct {
	OfUser
	Role account.Role `json:"role" enum:"USER,VIEWER,OPERATOR,ADMIN"`
}

type userSwitch struct {
	OfUser
	Disabled bool `json:"disabled"`
}

type addressSwitch struct {
	OfAddress
	Disabled bool `json:"disabled"`
}

// adminOperations are read-only for agents. Changing another account needs the
// owner's cookie, so that a prompt injection cannot disable a user.
func (r *Registry) adminOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "list_users", Title: "List users", Tag: "admin",
			Description: "List the instance's accounts, newest first.",
			Class:       access.Read, Role: account.Viewer, Route: "GET /api/admin/users",
		}, func(ctx context.Context, caller *access.Caller, in userSearch) (userList, error) {
			page, err := r.Admin.Users(ctx, caller.Actor, in.Query, in.bounded())
			return userList{items(page), page.Next}, err
		}),
		operation(Operation{
			ID: "list_activity", Title: "List activity", Tag: "admin",
			Description: "List the audit trail of the whole instance or of one account, newest first.",
			Class:       access.Read, Role: account.Viewer, Route: "GET /api/admin/activity",
		}, func(ctx context.Context, caller *access.Caller, in anyActivity) (activityList, error) {
			return r.activity(ctx, caller, in.AccountID, in.ActivityFilter)
		}),
		operation(Operation{
			ID: "list_user_addresses", Title: "List a user's addresses", Tag: "admin",
			Description: "List the lightning addresses of any account.",
			Class:       access.Read, Role: account.Viewer, Route: "GET /api/admin/users/{accountId}/addresses",
		}, func(ctx context.Context, caller *access.Caller, in OfUser) (addressList, error) {
			addresses, err := r.Addresses.ListOf(ctx, caller, in.AccountID)
			return addressList{addresses}, err
		}),
		operation(Operation{
			ID: "set_user_disabled", Title: "Disable or enable a user", Tag: "admin",
			Description: "Shut another account out with all its apps, or let it back in, which needs a fresh sign-in.",
			Class:       access.Owner, Role: account.Operator, Route: "PUT /api/admin/users/{accountId}/disabled",
		}, func(ctx context.Context, caller *access.Caller, in userSwitch) (userSwitch, error) {
			return in, r.Admin.SetDisabled(ctx, caller.Actor, in.AccountID, in.Disabled)
		}),
		operation(Operation{
			ID: "set_address_disabled", Title: "Disable or enable an address", Tag: "admin",
			Description: "Stop any account's lightning address from giving invoices, or let it again, which needs a fresh sign-in.",
			Class:       access.Owner, Role: account.Operator, Route: "PUT /api/admin/addresses/{username}/disabled",
		}, func(ctx context.Context, caller *access.Caller, in addressSwitch) (address.Address, error) {
			return r.Addresses.SetDisabled(ctx, caller, in.Username, in.Disabled)
		}),
		operation(Operation{
			ID: "set_user_role", Title: "Change a user's role", Tag: "admin",
			Description: "Change another account's role. Needs a fresh sign-in.",
			Class:       access.Owner, Role: account.Admin, Route: "PUT /api/admin/users/{accountId}/role",
		}, func(ctx context.Context, caller *access.Caller, in userRole) (userRole, error) {
			return in, r.Admin.SetRole(ctx, caller.Actor, in.AccountID, in.Role)
		}),
	}
}
