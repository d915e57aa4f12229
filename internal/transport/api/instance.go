package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/settings"
)

type instanceInfo struct {
	InstanceURL   string          `json:"instanceUrl"`
	MCPURL        string          `json:"mcpUrl"`
	PublicMCPURL  string          `json:"publicMcpUrl"`
	Version       string          `json:"version"`
	AddressDomain string          `json:"addressDomain"`
	Sandbox       bool            `json:"sandbox" doc:"Wallets and money are simulated"`
	Connection    *connectionInfo `json:"connection" doc:"Null for an anonymous caller"`
}

type connectionInfo struct {
	Pubkey      string             `json:"pubkey,omitempty"`
	Role        account.Role       `json:"role"`
	Scopes      []connection.Scope `json:"scopes"`
	Via         access.Via         `json:"via"`
	ClientName  string             `json:"clientName,omitempty"`
	SpendBudget *ledger.Budget     `json:"spendBudget" doc:"Null without the spend scope"`
}

func (instanceInfo) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	return orNull(s, "connection")
}

func (connectionInfo) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	return orNull(s, "spendBudget")
}

func (r *Registry) instanceOperation() *Operation {
	return operation(Operation{
		ID: "get_instance_info", Title: "About this instance", Tag: "instance",
		Description: "Call this first. It says whether the money is real (sandbox: false), your scopes, and how much you may still spend.",
		Class:       access.Public, Route: "GET /api/instance", Tool: true,
	}, func(ctx context.Context, caller *access.Caller, _ none) (instanceInfo, error) {
		info := instanceInfo{
			InstanceURL: r.Endpoint, MCPURL: r.Endpoint + MCPPath, PublicMCPURL: r.Endpoint + PublicMCPPath,
			Version: r.Version, AddressDomain: r.Addresses.Domain(), Sandbox: r.Sandbox,
		}
		if caller.Via == access.Anonymous {
			return info, nil
		}
		budget, err := r.Payments.Budget(ctx, caller)
		info.Connection = &connectionInfo{
			Pubkey: caller.Account.Value.Pubkey, Role: caller.Role, Scopes: caller.Scopes(), Via: caller.Via,
			ClientName: caller.Connection.Value.ClientName, SpendBudget: budget,
		}
		if caller.Connection.Value.HasKey() {
			info.Connection.Via = "agent_key"
		}
		return info, err
	})
}

type publicSettings struct {
	Registration string `json:"registration" enum:"open,closed"`
	Maintenance  bool   `json:"maintenance" doc:"Agents and scripts are stopped"`
	Notice       string `json:"notice,omitempty" doc:"What they are told meanwhile"`
}

type settingsChanges struct {
	Maintenance  *bool   `json:"maintenance,omitempty"`
	Notice       *string `json:"notice,omitempty" maxLength:"500"`
	Registration *string `json:"registration,omitempty" enum:"open,closed"`
}

func (r *Registry) settingsOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "get_settings", Title: "Get the instance's settings", Tag: "instance",
			Description: "Get the instance's public settings, such as whether anyone may register.",
			Class:       access.Read, Route: "GET /api/settings",
		}, func(_ context.Context, caller *access.Caller, _ none) (publicSettings, error) {
			return r.published(caller.Settings), nil
		}),
		operation(Operation{
			ID: "update_settings", Title: "Change the instance's settings", Tag: "admin",
			Description: "Change maintenance mode, its notice or registration. What is left out stays. Ending maintenance and opening registration need a fresh sign-in.",
			Class:       access.Owner, Role: account.Admin, Route: "PATCH /api/settings",
		}, func(ctx context.Context, caller *access.Caller, in settingsChanges) (publicSettings, error) {
			if err := r.Settings.Change(ctx, caller.Actor, settings.Changes(in)); err != nil {
				return publicSettings{}, err
			}
			stored, err := r.Settings.Get(ctx)
			return r.published(stored), err
		}),
	}
}

func (r *Registry) published(stored settings.Settings) publicSettings {
	return publicSettings{Registration: r.Settings.Registration.StateUnder(stored), Maintenance: stored.Maintenance, Notice: stored.Notice}
}
