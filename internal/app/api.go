package app

import (
	"net/http"

	"github.com/satchel-mcp/satchel/internal/transport/api"
)

// API adds the REST routes, the LNURL routes and /healthz.
func (a *App) API(mux *http.ServeMux) { a.operations().Mount(mux) }

func (a *App) operations() *api.Registry {
	return api.New(api.Services{
		Endpoint: a.Config.Endpoint, Version: Version(), Sandbox: a.Config.Sandbox(),
		RateLimit: a.Config.RateLimit, RateLimitAnonymous: a.Config.RateLimitAnonymous,
		Auth: a.Auth, Accounts: a.Accounts, SignIns: a.SignIns, Admin: a.Admin, Settings: a.Settings, Connections: a.Connections,
		Wallets: a.Wallets, Invoices: a.Invoices, Addresses: a.Addresses, Payments: a.Payments, Purchases: a.Purchases,
		Prices: a.Prices, Notify: a.Notify, Limiter: a.Limiter, Log: a.Log, CheckStore: a.newHealth().check,
	})
}
