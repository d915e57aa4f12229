package app

import (
	"net/http"

	"github.com/satchel-mcp/satchel/internal/transport/web"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// Web mounts sign-in, consent and the owner's pages.
func (a *App) Web(mux *http.ServeMux) {
	site := &web.Site{
		Kit:                page.Kit{Endpoint: a.Config.Endpoint, Sandbox: a.Config.Sandbox(), Log: a.Log},
		Auth:               a.Auth,
		Authorizer:         a.Authorizer,
		Accounts:           a.Accounts,
		SignIns:            a.SignIns,
		Admin:              a.Admin,
		Settings:           a.Settings,
		Connections:        a.Connections,
		Wallets:            a.Wallets,
		Invoices:           a.Invoices,
		Addresses:          a.Addresses,
		Payments:           a.Payments,
		Notify:             a.Notify,
		Purchases:          a.Purchases,
		Prices:             a.Prices,
		RemoteSigner:       a.RemoteSigner,
		Limiter:            a.Limiter,
		RateLimitAnonymous: a.Config.RateLimitAnonymous,
		Now:                a.Now,
	}
	site.Mount(mux)
}
