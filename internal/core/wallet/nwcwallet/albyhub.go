package nwcwallet

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// AlbyCloud sends an Alby account's owner on to their hub.
const AlbyCloud = "https://my.albyhub.com"

// AlbyHub is a wallet.Linker. Only the owner's browser goes to the hub.
type AlbyHub struct {
	// Hosted is the hub of an owner who names none.
	Hosted string
	// HostedOnly is set in the sandbox, which takes no real wallet.
	HostedOnly bool
}

// linkedMethods leaves out get_budget, which the hub always allows.
var linkedMethods = []string{
	nwc.MethodGetInfo, nwc.MethodGetBalance, nwc.MethodMakeInvoice, nwc.MethodLookupInvoice, nwc.MethodListTransactions, nwc.MethodPayInvoice,
}

// Begin returns the hub's page for a new app connection.
func (h AlbyHub) Begin(request wallet.LinkRequest, returnTo string) (key, approvalURL string, err error) {
	typed := pasted.Token(request.HubURL)
	if typed != "" && h.HostedOnly {
		return "", "", fault.New(fault.InvalidArgument, "This is a sandbox, which takes no real wallet. Leave the hub's address empty to use its imitation.")
	}
	hub, err := parseHub(cmp.Or(typed, h.Hosted))
	if err != nil {
		return "", "", err
	}
	secret := nostrkey.Generate()
	query := url.Values{
		"name": {"Satchel"}, "pubkey": {secret.Public()}, "return_to": {returnTo},
		"request_methods": {strings.Join(linkedMethods, " ")},
		"max_amount":      {strconv.FormatInt(int64(request.Budget), 10)}, "budget_renewal": {request.Renewal},
	}
	if !request.NoNotifications {
		query.Set("notification_types", "payment_received")
	}
	hub.Path, hub.RawQuery = hub.Path+"/apps/new", strings.ReplaceAll(query.Encode(), "+", "%20")
	return secret.Reveal(), hub.String(), nil
}

// hubPages begin the paths that an owner may copy with the hub's address.
var hubPages = []string{"home", "wallet", "apps", "appstore", "sub-wallets", "channels", "peers", "settings", "start", "unlock"}

// parseHub keeps the folder that a hub is served under, and drops its page.
func parseHub(text string) (*url.URL, error) {
	bare := !strings.Contains(text, "://")
	if bare {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || len(text) > 2048 {
		return nil, fault.New(fault.InvalidArgument, "The hub's address must be the one that you open it at, such as https://hub.example.com or http://umbrel.local:59000.")
	}
	hub := &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host)}
	if bare && isNearby(hub.Hostname()) {
		hub.Scheme = "http"
	}
	for folder := range strings.FieldsFuncSeq(u.Path, func(r rune) bool { return r == '/' }) {
		if slices.Contains(hubPages, folder) {
			break
		}
		hub.Path += "/" + folder
	}
	return hub, nil
}

// isNearby is true for the hosts that seldom have a certificate.
func isNearby(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsPrivate() || address.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".local")
}

// Complete reads the wallet's key and relays, which the hub adds to the return URL.
func (AlbyHub) Complete(key string, returned url.Values) (string, error) {
	walletKey, err := nostrkey.ParsePublic(returned.Get("pubkey"))
	if err != nil || !returned.Has("relay") {
		return "", fault.New(fault.InvalidArgument, "The hub did not send back its key and relay. Update it, or paste a connection string instead.")
	}
	secret, err := nostrkey.ParseSecret(key)
	if err != nil {
		return "", err
	}
	return nwc.Connection{Wallet: walletKey, Relays: returned["relay"], Secret: secret}.Reveal(), nil
}
