package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/policy"
)

func (r *Registry) grantOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "list_grants", Title: "List connected apps", Tag: "connections",
			Description: "List the account's live connections, newest first.",
			Class:       access.Owner, Route: "GET /api/oauth/grants",
		}, r.listGrants),
		operation(Operation{
			ID: "update_grant", Title: "Change a connection", Tag: "connections",
			Description: "Change a connection's scopes, wallets, limits or policies. What is left out stays. Widening any of them needs a fresh sign-in.",
			Class:       access.Owner, Route: "PATCH /api/oauth/grants/{id}",
		}, r.updateGrant),
		operation(Operation{
			ID: "revoke_grant", Title: "Revoke a connection", Tag: "connections",
			Description: "End a connection. Its tokens stop working at once.",
			Class:       access.Owner, Route: "DELETE /api/oauth/grants/{id}",
		}, func(ctx context.Context, caller *access.Caller, in byID) (done, error) {
			return ok(r.Connections.Revoke(ctx, caller.Actor, in.ID))
		}),
	}
}

type grant struct {
	ID               string             `json:"id"`
	ClientID         string             `json:"clientId"`
	ClientName       string             `json:"clientName" doc:"The app's own claim"`
	Host             string             `json:"host" doc:"Where the consent was sent"`
	Role             account.Role       `json:"role"`
	Scopes           []connection.Scope `json:"scopes"`
	AllWallets       bool               `json:"allWallets"`
	WalletIDs        []string           `json:"walletIds,omitempty"`
	DailyLimitSats   int64              `json:"dailyLimitSats,omitempty"`
	WeeklyLimitSats  int64              `json:"weeklyLimitSats,omitempty"`
	MonthlyLimitSats int64              `json:"monthlyLimitSats,omitempty"`
	policy.Rules
	CreatedAt  time.Time `json:"createdAt"`
	LastUsedAt time.Time `json:"lastUsedAt,omitzero"`
	ExpiresAt  time.Time `json:"expiresAt,omitzero"`
}

func grantOf(c connection.Summary) grant {
	return grant{
		ID: c.ID, ClientID: c.ClientID, ClientName: c.ClientName, Host: c.Destination.Host, Role: cmp.Or(c.Role, account.User),
		Scopes: c.Scopes, AllWallets: c.AllWallets, WalletIDs: c.WalletIDs, Rules: c.Rules,
		DailyLimitSats: c.DailyLimitSats, WeeklyLimitSats: c.WeeklyLimitSats, MonthlyLimitSats: c.MonthlyLimitSats,
		CreatedAt: c.CreatedAt.UTC(), LastUsedAt: c.LastUsedAt.UTC(), ExpiresAt: c.ExpiresAt.UTC(),
	}
}

type grantList struct {
	Grants []grant `json:"grants"`
}

func (r *Registry) listGrants(ctx context.Context, caller *access.Caller, _ none) (grantList, error) {
	connections, err := r.Connections.List(ctx, caller.AccountID)
	return grantList{each(connections, grantOf)}, err
}

type grantChanges struct {
	ID               string             `json:"id"`
	Scopes           []connection.Scope `json:"scopes,omitempty" enum:"read,write,spend" minItems:"1"`
	AllWallets       *bool              `json:"allWallets,omitempty"`
	WalletIDs        []string           `json:"walletIds,omitempty" doc:"These wallets only"`
	DailyLimitSats   *int64             `json:"dailyLimitSats,omitempty" minimum:"1"`
	WeeklyLimitSats  *int64             `json:"weeklyLimitSats,omitempty" minimum:"1" doc:"Over a rolling 7 days"`
	MonthlyLimitSats *int64             `json:"monthlyLimitSats,omitempty" minimum:"1" doc:"Over a rolling 30 days"`
	RuleChanges
	MaxPaymentsPerHour *int       `json:"maxPaymentsPerHour,omitempty" minimum:"1"`
	ExpiresAt          *time.Time `json:"expiresAt,omitempty" doc:"When the connection ends by itself"`
	Remove             []string   `json:"remove,omitempty" enum:"weeklyLimitSats,monthlyLimitSats,maxPaymentSats,maxPaymentsPerHour,allowedPayees,approveAboveSats,expiresAt" doc:"Policies to lift"`
}

func (r *Registry) updateGrant(ctx context.Context, caller *access.Caller, in grantChanges) (grant, error) {
	changed, err := r.Connections.Manage(ctx, caller.Actor, in.ID, func(terms *connection.Terms) {
		if in.Scopes != nil {
			terms.Scopes = in.Scopes
		}
		if in.WalletIDs != nil {
			terms.WalletIDs = in.WalletIDs
		}
		setOrClear(&terms.AllWallets, in.AllWallets, in.WalletIDs != nil)
		setOrClear(&terms.DailyLimitSats, in.DailyLimitSats, false)
		setOrClear(&terms.WeeklyLimitSats, in.WeeklyLimitSats, slices.Contains(in.Remove, "weeklyLimitSats"))
		setOrClear(&terms.MonthlyLimitSats, in.MonthlyLimitSats, slices.Contains(in.Remove, "monthlyLimitSats"))
		setOrClear(&terms.ExpiresAt, in.ExpiresAt, slices.Contains(in.Remove, "expiresAt"))
		setOrClear(&terms.Rules.MaxPaymentsPerHour, in.MaxPaymentsPerHour, slices.Contains(in.Remove, "maxPaymentsPerHour"))
		in.apply(&terms.Rules, in.Remove)
	})
	return grantOf(changed), err
}
