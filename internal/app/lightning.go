package app

import (
	"github.com/satchel-mcp/satchel/internal/core/address"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
)

// SandboxRelay is the one relay whose wallets a sandbox takes. The name is never
// resolved: the sandbox makes it an alias of its own listener, whatever the port.
const SandboxRelay = "ws://relay.sandbox.invalid"

// SandboxHubPath is where a sandbox imitates Alby Hub.
const SandboxHubPath = "/sandbox/hub"

// Lightning is the services that reach wallets and payees.
type Lightning struct {
	// Relays is to be closed at shutdown.
	Relays    *nwc.Pool
	LNURL     *lnurl.Client
	Wallets   *wallet.Service
	Invoices  *invoice.Service
	Addresses *address.Service
}

func (a *App) wireLightning() Lightning {
	l := Lightning{Relays: &nwc.Pool{Client: a.Egress.Client(), Now: a.Now}, LNURL: &lnurl.Client{Egress: a.Egress}}
	connector := &nwcwallet.Connector{Relays: l.Relays}
	hub := nwcwallet.AlbyHub{Hosted: nwcwallet.AlbyCloud}
	if a.Config.Sandbox() {
		hub = nwcwallet.AlbyHub{Hosted: a.Config.Endpoint + SandboxHubPath, HostedOnly: true}
		connector.OnlyRelay = SandboxRelay
	}
	l.Wallets = &wallet.Service{Store: a.Store, Keys: a.Keys, Connector: connector, Linker: hub, Now: a.Now}
	l.Invoices = &invoice.Service{Store: a.Store, Wallets: l.Wallets, Prices: a.Prices, Log: a.Log, Now: a.Now}
	l.Addresses = &address.Service{
		Store: a.Store, Incoming: l.Invoices, LNURL: l.LNURL, Limiter: a.Limiter, Now: a.Now, Endpoint: a.Config.Endpoint,
	}
	return l
}
