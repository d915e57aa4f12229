// Package sandboxtest starts relays and simulated wallets for one test.
package sandboxtest

import (
	"net/http/httptest"
	"testing"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/nip47"
	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// OpeningBalance is what each wallet starts with.
const OpeningBalance = 1_000_000 * msat.Sat

// Relay is a relay that listens on loopback.
type Relay struct {
	*relay.Relay
	// URL starts with ws:. Host is its host and port, for --allow-host.
	URL, Host string
}

// NewRelay starts a relay that lasts until the test ends.
func NewRelay(t testing.TB) *Relay {
	t.Helper()
	r := relay.New()
	server := httptest.NewServer(r)
	t.Cleanup(func() {
		r.Close()
		server.Close()
	})
	host := server.Listener.Addr().String()
	return &Relay{Relay: r, URL: "ws://" + host, Host: host}
}

// World is a simulated Lightning network and a relay for its wallets.
type World struct {
	*simnet.Network
	Relay *Relay
	t     testing.TB
}

// New starts a world with no wallets.
func New(t testing.TB, config simnet.Config) *World {
	t.Helper()
	return &World{Network: simnet.New(config), Relay: NewRelay(t), t: t}
}

// Wallet is a simulated wallet that can be reached at URI.
type Wallet struct {
	*simnet.Wallet
	*nip47.Service
	URI string
}

// Wallet adds a wallet with OpeningBalance. It listens on the relays given, or
// else on the world's.
func (w *World) Wallet(personality *simnet.Personality, relays ...*Relay) *Wallet {
	if len(relays) == 0 {
		relays = []*Relay{w.Relay}
	}
	attached, urls := make([]*relay.Relay, len(relays)), make([]string, len(relays))
	for i, r := range relays {
		attached[i], urls[i] = r.Relay, r.URL
	}
	wallet := w.NewWallet(personality, OpeningBalance)
	service := nip47.Serve(wallet, nostrkey.Generate(), nostrkey.Generate(), attached...)
	return &Wallet{Wallet: wallet, Service: service, URI: service.ConnectionString(urls...)}
}

// Invoice mints a payable invoice for a purchase of its own.
func (w *World) Invoice(sats int64) simnet.Invoice {
	w.t.Helper()
	return w.Order(simnet.Order{Amount: msat.Amount(sats) * msat.Sat})
}

// Order mints a payable invoice.
func (w *World) Order(order simnet.Order) simnet.Invoice {
	w.t.Helper()
	invoice, err := w.Mint(order)
	if err != nil {
		w.t.Fatal(err)
	}
	return invoice
}
