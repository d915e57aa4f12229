package contract_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestAppsShareADailyAllowanceOfChanges(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.RateLimit = app.DefaultConfig().RateLimit })
	in.Advance(in.Now().Truncate(24 * time.Hour).Add(24 * time.Hour).Sub(in.Now()))
	owner := in.Owner()
	wallet, agent := owner.NewWallet(simnet.Standard), owner.Connect(e2e.Consent{})
	rename := func(n int) e2e.Result {
		return agent.Call("api_write", e2e.Args{"operationId": "rename_wallet", "params": e2e.Args{"walletId": wallet.ID, "name": strconv.Itoa(n)}})
	}
	for n := range 300 {
		if got := rename(n); got.IsError {
			t.Fatalf("change %d: %s", n, got)
		}
		if n%100 == 99 {
			in.Advance(time.Minute)
		}
	}
	agent.Want("RATE_LIMITED", rename(300))
	agent.Must("wallet_make_invoice", e2e.Args{"amountSats": 1})
	agent.Want("SUCCEEDED", agent.Pay(in.World.Invoice(1).Text))
	owner.Call(http.MethodPatch, "/api/remote-wallets/"+wallet.ID, e2e.Args{"name": "Mine"}, nil)
}
