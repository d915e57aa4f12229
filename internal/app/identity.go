package app

import (
	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/admin"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/nip46"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/transport/oauth"
)

// Open registration takes this many times the anonymous rate limit of new accounts a day.
const (
	newAccountsFactor = 5
	leastNewAccounts  = 300
)

// Identity is the services that know who is calling and what they were given.
type Identity struct {
	Accounts     *account.Service
	SignIns      *signin.Service
	Admin        *admin.Service
	Settings     *settings.Service
	Clients      *client.Service
	Connections  *connection.Service
	Auth         *access.Authenticator
	Authorizer   *oauth.Authorizer
	RemoteSigner *nip46.Service
}

func (a *App) wireIdentity() Identity {
	tokens := token.Signer{Keys: a.Keys, Endpoint: a.Config.Endpoint}
	clients := &client.Service{Store: a.Store, Tokens: tokens, Egress: a.Egress, Now: a.Now}
	return Identity{
		Accounts: &account.Service{
			Store: a.Store, Tokens: tokens, Now: a.Now, Limiter: a.Limiter, Mail: a.Mail, Sandbox: a.Config.Sandbox(),
		},
		SignIns: &signin.Service{
			Store: a.Store, Tokens: tokens, Now: a.Now, Limiter: a.Limiter, NewAccountsPerDay: max(newAccountsFactor*a.Config.RateLimitAnonymous, leastNewAccounts),
			AdminPubkey: a.Config.Admin, Registration: a.Config.RegistrationRule(), Sandbox: a.Config.Sandbox(),
		},
		Admin:        &admin.Service{Store: a.Store, Tokens: tokens, Now: a.Now, AdminPubkey: a.Config.Admin},
		Settings:     &settings.Service{Store: a.Store, Now: a.Now, Registration: a.Config.RegistrationRule()},
		Clients:      clients,
		Connections:  &connection.Service{Store: a.Store, Tokens: tokens, Now: a.Now},
		Auth:         &access.Authenticator{Store: a.Store, Tokens: tokens, Now: a.Now, Log: a.Log},
		Authorizer:   &oauth.Authorizer{Endpoint: a.Config.Endpoint, Clients: clients},
		RemoteSigner: &nip46.Service{Tokens: tokens, Now: a.Now, Relays: nip46.DefaultRelays},
	}
}
