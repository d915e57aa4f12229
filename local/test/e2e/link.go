package e2e

import (
	"net/http"
	"net/url"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/nip47"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// BeginLink posts the Connect Alby Hub form, and returns the hub's page without visiting it.
func (o *Owner) BeginLink(form url.Values) *url.URL {
	o.in.t.Helper()
	o.SignIn()
	response := o.Do(http.MethodPost, "/wallet/wallets/link", form, "Accept", "text/html")
	page, err := url.Parse(response.Header.Get("Location"))
	if err != nil || response.Status != http.StatusSeeOther {
		o.in.t.Fatalf("linking a wallet gave %s", response)
	}
	return page
}

// ServeHub plays the hub whose page that is, and returns the path that it sends the browser to.
func (in *Instance) ServeHub(page *url.URL) (string, *simnet.Wallet) {
	in.t.Helper()
	back, err := url.Parse(page.Query().Get("return_to"))
	if err != nil {
		in.t.Fatalf("return_to: %v", err)
	}
	hub, key := in.World.NewWallet(simnet.AlbyHub, 1000*msat.Sat), nostrkey.Generate()
	nip47.ServeKey(hub, key, page.Query().Get("pubkey"), in.World.Relay.Relay)
	return back.RequestURI() + "&" + url.Values{"pubkey": {key.Public()}, "relay": {in.World.Relay.URL}, "lud16": {"me@hub.test"}}.Encode(), hub
}

// ApproveInHub begins a link and approves it, and returns the path to come back to.
func (o *Owner) ApproveInHub() string {
	path, _ := o.in.ServeHub(o.BeginLink(url.Values{"hub_url": {"hub.test"}, "hub_budget_sats": {"1000"}, "hub_renewal": {"daily"}}))
	return path
}
