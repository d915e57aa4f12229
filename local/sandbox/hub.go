package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
	"github.com/satchel-mcp/satchel/local/sandbox/nip47"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

const (
	hubPath           = app.SandboxHubPath + "/apps/new"
	maxHubConnections = 100
)

var hubPage = page.New(files, nil, "hub.html")

// hubConnection is an app that the imitation of Alby Hub has approved. Each has a wallet of its own.
type hubConnection struct {
	Client string `json:"client"`
	simnet.Permissions
}

// hubRequest is what an app asks of the hub in its page's query.
type hubRequest struct {
	hubConnection
	Name          string
	Notifications bool
	returnTo      *url.URL
}

func (s *Sandbox) parseHubRequest(query url.Values) (hubRequest, error) {
	asked := hubRequest{Name: query.Get("name"), Notifications: query.Has("notification_types")}
	asked.Methods, asked.Renewal = strings.Fields(query.Get("request_methods")), query.Get("budget_renewal")
	budget, budgetErr := strconv.ParseInt(query.Get("max_amount"), 10, 64)
	client, keyErr := nostrkey.ParsePublic(query.Get("pubkey"))
	returnTo, urlErr := url.Parse(query.Get("return_to"))
	asked.Budget, asked.Client, asked.returnTo = msat.Amount(budget), client, returnTo
	unknown := func(method string) bool { return !slices.Contains(simnet.Methods, method) }
	if budgetErr != nil || keyErr != nil || urlErr != nil || !asked.Budget.Valid() || !slices.Contains(wallet.Renewals, asked.Renewal) ||
		len(asked.Methods) > len(simnet.Methods) || slices.ContainsFunc(asked.Methods, unknown) || returnTo.Scheme+"://"+returnTo.Host != s.kit.Endpoint {
		return asked, fault.New(fault.InvalidArgument, "This page imitates Alby Hub for this sandbox only. Reach it by Connect Alby Hub, under Add a wallet.")
	}
	return asked, nil
}

// serveHub shows the hub's page for a new connection, and approves it on a POST.
func (s *Sandbox) serveHub(w http.ResponseWriter, r *http.Request) {
	asked, err := s.parseHubRequest(r.URL.Query())
	if err == nil && r.Method != http.MethodPost {
		s.kit.Render(w, r, hubPage, page.View{Title: "Imitation of Alby Hub", Narrow: true, Data: asked})
		return
	}
	var world *World
	if err == nil {
		world, err = s.World(r.Context())
	}
	if err == nil {
		err = world.approve(r.Context(), s.app.Store, asked.hubConnection)
	}
	if err != nil {
		s.kit.Error(w, r, err)
		return
	}
	query := asked.returnTo.Query()
	query.Add("relay", app.SandboxRelay)
	query.Add("pubkey", world.hubKey(asked.Client).Public())
	asked.returnTo.RawQuery = query.Encode()
	http.Redirect(w, r, asked.returnTo.String(), http.StatusSeeOther)
}

func (w *World) hubKey(client string) *nostrkey.Secret { return w.keys.key("hub " + client) }

// approve stores a connection and starts its wallet, unless that was done before.
func (w *World) approve(ctx context.Context, s store.Store, connection hubConnection) error {
	w.hubMu.Lock()
	defer w.hubMu.Unlock()
	switch {
	case w.hubWallets[connection.Client] != nil:
		return nil
	case len(w.hubWallets) >= maxHubConnections:
		return fault.New(fault.Conflict, "The imitation of Alby Hub takes %d connections. Paste a string from Sandbox tools instead.", maxHubConnections)
	}
	record := store.At[hubConnection](store.Key{Partition: partition, Sort: fmt.Sprintf("%s%03d", hubPrefix, len(w.hubWallets))})
	record.Value = connection
	if err := store.Save(ctx, s, record.Put()); err != nil {
		return err
	}
	w.startHubWallet(connection)
	return nil
}

func (w *World) startHubWallet(connection hubConnection) {
	hub := w.NewWallet(simnet.AlbyHub, OpeningBalance)
	hub.SetPermissions(connection.Permissions)
	hub.SetFaults(w.Wallets[0].Faults())
	nip47.ServeKey(hub, w.hubKey(connection.Client), connection.Client, w.relay)
	w.hubWallets[connection.Client] = hub
}

// setFaults applies to every wallet, the hub's too.
func (w *World) setFaults(faults simnet.Faults) {
	w.hubMu.Lock()
	defer w.hubMu.Unlock()
	for _, listed := range w.Wallets {
		listed.SetFaults(faults)
	}
	for _, hub := range w.hubWallets {
		hub.SetFaults(faults)
	}
}
