// Package sandbox surrounds an instance with play money: a relay, simulated
// wallets, a shop, a demo account and the /sandbox page. The instance reaches
// them over its own listener, with the code that it uses for real ones.
package sandbox

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/shop"
)

// Path is the page of the sandbox's tools.
const Path = "/sandbox"

// relayHost has no port and resolves nowhere, so stored wallets keep working
// wherever the instance next listens.
var relayHost = strings.TrimPrefix(app.SandboxRelay, "ws://")

// Sandbox is mounted beside the routes of an instance that is not live.
type Sandbox struct {
	app    *app.App
	outbox *Outbox
	sent   *sentLog
	relay  *relay.Relay
	kit    *page.Kit

	loading sync.Mutex
	world   *World
	// demoSetup keeps two first sign-ins from adding two demo wallets.
	demoSetup sync.Mutex
}

// New routes the app's requests for the sandbox's relay and shop to listenAddr,
// the app's own listener. The page shows the mail in outbox.
func New(a *app.App, outbox *Outbox, listenAddr string) *Sandbox {
	endpoint, _ := url.Parse(a.Config.Endpoint) // The app has checked it.
	a.Egress.Alias(endpoint.Host, listenAddr)
	a.Egress.Alias(relayHost, listenAddr)
	sent := new(sentLog)
	a.Notify.Observe = sent.add
	return &Sandbox{
		app: a, outbox: outbox, sent: sent, relay: relay.New(),
		kit: &page.Kit{Endpoint: a.Config.Endpoint, Sandbox: true, Log: a.Log},
	}
}

// Mount adds the sandbox's routes.
func (s *Sandbox) Mount(mux *http.ServeMux) {
	mux.Handle(relayHost+"/", s.withWorld(func(*World) http.Handler { return s.relay }))
	storefront := s.withWorld(func(w *World) http.Handler { return w.storefront })
	mux.Handle("GET "+shop.AddressPath, storefront)
	mux.Handle(shop.Prefix, storefront)

	mux.HandleFunc("GET "+Path, s.showPage)
	mux.Handle("POST "+Path+"/sign-in", s.kit.SameOrigin(http.HandlerFunc(s.signIn)))
	mux.HandleFunc("GET "+hubPath, s.serveHub)
	mux.Handle("POST "+hubPath, s.kit.SameOrigin(http.HandlerFunc(s.serveHub)))
	mux.Handle("POST "+Path+"/invoice", s.form(mintInvoice))
	mux.Handle("POST "+Path+"/pay-in", s.form(payIn))
	mux.Handle("POST "+Path+"/behaviour", s.form(setBehaviour))
	mux.Handle("POST "+Path+"/phone", s.form(s.addPhone))
	mux.HandleFunc("POST "+receiverPath, receive)
}

func (s *Sandbox) withWorld(pick func(*World) http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		world, err := s.World(r.Context())
		if err != nil {
			edge.WriteError(w, err)
			return
		}
		pick(world).ServeHTTP(w, r)
	})
}

// World returns the simulated network, read from the store on first use.
func (s *Sandbox) World(ctx context.Context) (_ *World, err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.world == nil {
		s.world, err = loadWorld(ctx, s.app, s.relay)
	}
	return s.world, err
}

// Close cuts the relay's sockets. Call it once payments in flight are recorded.
func (s *Sandbox) Close() error {
	s.relay.Close()
	return nil
}
