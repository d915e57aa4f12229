// Package app assembles an instance from its settings and adapters. The Lambdas
// and `satchel serve` differ only in the adapters they pass and the routes they mount.
package app

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// Adapters are the dependencies that differ between Lambda, a local server and tests.
type Adapters struct {
	Store store.Store
	Keys  *vault.Keyring
	// Mail is nil when none is configured.
	Mail mail.Sender
	// Log defaults to JSON lines on standard error, and Now to the real clock.
	Log *slog.Logger
	Now func() time.Time
}

// App is an instance's services. Its methods MCP, API, OAuth and Web each build
// one group of routes, so a Lambda pays only for those it serves.
type App struct {
	Config Config
	Adapters
	Egress  *egress.Guard
	Limiter *ratelimit.Limiter
	// Notify leaves all delivery to the schedule until its HandOff is set.
	Notify *notify.Service
	Prices *price.Service

	Identity
	Lightning
	// Payments and Purchases hand off nothing until their HandOff is set.
	Payments  *payment.Engine
	Purchases *purchase.Service

	proxies []netip.Prefix
	// sweptAt is when this process last swept connections, in Unix nanoseconds.
	sweptAt atomic.Int64
	// resealedTo is the instance's KeyProof, if nothing was left to reseal at the last look.
	resealedTo atomic.Pointer[[]byte]
}

// New checks the settings, checks that the key is the store's own, and wires the services.
func New(ctx context.Context, config Config, adapters Adapters) (*App, error) {
	config, err := config.Checked()
	if err != nil {
		return nil, err
	}
	a := &App{Config: config, Adapters: adapters}
	a.proxies, _ = config.trustedNetworks() // Checked has parsed both.
	level, _ := config.Level()
	if a.Log == nil {
		a.Log = edge.NewLogger(os.Stderr, level)
	}
	if a.Now == nil {
		a.Now = time.Now
	}
	if a.Egress, err = egress.New(config.AllowHost); err != nil {
		return nil, BadSetting("allow-host", err)
	}
	if err := a.checkStoreIdentity(ctx); err != nil {
		return nil, err
	}
	a.Limiter = &ratelimit.Limiter{Store: a.Store, Now: a.Now}
	a.Prices = a.wirePrices()
	a.Notify = a.wireNotify()
	a.Store = a.Notify.WatchedStore()
	a.Identity = a.wireIdentity()
	a.Lightning = a.wireLightning()
	a.Wallets.Monitor = &wallet.Monitor{Store: a.Store, Log: a.Log, Now: a.Now}
	a.Payments = a.wirePayments()
	a.Purchases = a.wirePurchases()
	return a, nil
}

// Handler serves the given groups of routes behind the edge.
func (a *App) Handler(groups ...func(*http.ServeMux)) http.Handler {
	mux := http.NewServeMux()
	for _, mount := range groups {
		mount(mux)
	}
	return (&edge.Edge{Log: a.Log, TrustedProxies: a.proxies, Ready: a.Keys.Refresh}).Wrap(mux)
}
