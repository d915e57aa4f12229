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
			ID: "create_grant", Title: "Create an agent key", Tag: "connections",
			Description: "Make a connection whose bearer token is an agent key, shown only in this answer. Unless told otherwise it reads the default wallet, and ends in 90 days. Needs a fresh sign-in.",
			Class:       access.Owner, Route: "POST /api/oauth/grants", Created: true,
		}, func(ctx context.Context, caller *access.Caller, in newGrant) (grantWithKey, error) {
			return withKey(r.Connections.CreateKey(ctx, caller.Actor, in.Name, in.applyTo))
		}),
		operation(Operation{
			ID: "replace_grant_key", Title: "Replace an agent key", Tag: "connections",
			Description: "Give a connection a new agent key. The old one stops working at once, and the terms, end and spending stay. Needs a fresh sign-in.",
			Class:       access.Owner, Route: "POST /api/oauth/grants/{id}/key",
		}, func(ctx context.Context, caller *access.Caller, in byID) (grantWithKey, error) {
			return withKey(r.Connections.ReplaceKey(ctx, caller.Actor, in.ID))
		}),
		operation(Operation{
			ID: "update_grant", Title: "Change a connection", Tag: "connections",
			Description: "Change a connection's name, scopes, wallets, limits or policies. What is left out stays. Widening any of them needs a fresh sign-in.",
			Class:       access.Owner, Route: "PATCH /api/oauth/grants/{id}",
		}, r.updateGrant),
		operation(Operation{
			ID: "revoke_grant", Title: "Revoke a connection", Tag: "connections",
			Description: "End a connection. Its tokens or key stop working at once.",
			Class:       access.Owner, Route: "DELETE /api/oauth/grants/{id}",
		}, func(ctx context.Context, caller *access.Caller, in byID) (done, error) {
			return ok(r.Connections.Revoke(ctx, caller.Actor, in.ID))
		}),
	}
}

// Grant is a connection as its owner sees it.
type Grant struct {
	ID               string             `json:"id"`
	Name             string             `json:"name" doc:"The owner's name for it, or else clientName"`
	AgentKey         bool               `json:"agentKey" doc:"Used with an agent key, and not through OAuth"`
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

func grantOf(c connection.Summary) Grant {
	if !c.Has(connection.Spend) {
		c.SetLimits(policy.Limits{})
	}
	return Grant{
		ID: c.ID, Name: c.Name(), AgentKey: c.HasKey(), ClientID: c.ClientID, ClientName: c.ClientName, Host: c.Destination.Host, Role: cmp.Or(c.Role, account.User),
		Scopes: c.Scopes, AllWallets: c.AllWallets, WalletIDs: c.WalletIDs, Rules: c.Rules,
		DailyLimitSats: c.DailyLimitSats, WeeklyLimitSats: c.WeeklyLimitSats, MonthlyLimitSats: c.MonthlyLimitSats,
		CreatedAt: c.CreatedAt.UTC(), LastUsedAt: c.LastUsedAt.UTC(), ExpiresAt: c.ExpiresAt.UTC(),
	}
}

// grantWithKey is the one result that is not redacted.
type grantWithKey struct {
	Grant
	Key string `json:"key" doc:"A bearer token for MCP and REST. It cannot be read again"`
}

func withKey(issued connection.IssuedKey, err error) (grantWithKey, error) {
	return grantWithKey{grantOf(issued.Summary), issued.Key}, err
}

type grantList struct {
	Grants []Grant `json:"grants"`
}

func (r *Registry) listGrants(ctx context.Context, caller *access.Caller, _ none) (grantList, error) {
	connections, err := r.Connections.List(ctx, caller.AccountID)
	return grantList{each(connections, grantOf)}, err
}

type newGrant struct {
	Name string `json:"name" maxLength:"100" doc:"The server or job that will use it"`
	TermChanges
}

type grantChanges struct {
	ID   string  `json:"id"`
	Name *string `json:"name,omitempty" maxLength:"100" doc:"Empty gives an OAuth app its own name back"`
	TermChanges
}

// TermChanges edits a connection's terms. What is left out stays.
type TermChanges struct {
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

func (r *Registry) updateGrant(ctx context.Context, caller *access.Caller, in grantChanges) (Grant, error) {
	changed, err := r.Connections.Manage(ctx, caller.Actor, in.ID, connection.Edit{Name: in.Name, Terms: in.applyTo})
	return grantOf(changed), err
}

func (in TermChanges) applyTo(terms *connection.Terms) {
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
}
