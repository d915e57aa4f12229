package contract_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

var names atomic.Int64

// unique returns a name that no other test has, fit for a username or a key.
func unique() string { return fmt.Sprintf("name%d", names.Add(1)) }

// household is an owner with a wallet.
type household struct {
	t      *testing.T
	in     *e2e.Instance
	owner  *e2e.Owner
	cookie client
	wallet *e2e.Wallet
}

// start runs an instance, whose administrator is the household.
func start(t *testing.T, target e2e.Target, configure ...func(*app.Config)) *household {
	t.Helper()
	key := nostrkey.Generate()
	in := e2e.Start(t, target, append(configure, func(c *app.Config) { c.Admin = key.Public() })...)
	return settle(t, in, in.OwnerWith(key))
}

func settle(t *testing.T, in *e2e.Instance, owner *e2e.Owner) *household {
	t.Helper()
	return &household{t, in, owner, client{t: t, in: in, owner: owner}, owner.NewWallet(simnet.Standard)}
}

func (h *household) neighbour() *household {
	h.t.Helper()
	return settle(h.t, h.in, h.in.Owner())
}

func (h *household) nobody() client { return client{t: h.t, in: h.in} }

func (h *household) bearer(token string) client { return client{t: h.t, in: h.in, token: token} }

// connect returns a new connection's client and ID, and leaves the sign-in fresh.
func (h *household) connect(consent e2e.Consent) (client, string) {
	h.t.Helper()
	agent := h.owner.Connect(consent)
	h.owner.SignIn()
	return h.bearer(agent.Token), agent.ConnectionID
}

func (h *household) agent(scopes ...string) client {
	h.t.Helper()
	agent, _ := h.connect(e2e.Consent{Scopes: scopes, Wallets: []string{"all"}})
	return agent
}

func (h *household) apiToken() client {
	h.t.Helper()
	return h.bearer(h.must("create_api_token", nil).field(h.t, "token"))
}

// must runs an operation as the owner.
func (h *household) must(operationID string, args e2e.Args) reply {
	h.t.Helper()
	return h.cookie.rest(operationID, args).want(h.t, succeeded)
}

func (h *household) accountID() string {
	h.t.Helper()
	return h.must("get_my_account", nil).field(h.t, "id")
}

func (h *household) newAddress() string {
	h.t.Helper()
	return h.must("create_lightning_address", e2e.Args{"username": unique(), "walletId": h.wallet.ID}).field(h.t, "username")
}
