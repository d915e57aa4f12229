package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestAnEndedConnectionIsNamedUntilItWorksAgain(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		agent := owner.Connect(e2e.Consent{DailyLimitSats: 1000})
		wantListed := func(status, words string) {
			t.Helper()
			e2e.Eventually(t, "the wallet is listed as "+status, func() bool {
				listed := agent.Must("list_wallets", nil).String()
				return strings.Contains(listed, `"status":"`+status+`"`) && strings.Contains(listed, words) && strings.Contains(listed, "lastAnsweredAt") &&
					strings.Contains(owner.Do(http.MethodGet, "/wallet/wallets/"+wallet.ID, nil).Body, words)
			})
		}
		wantListed("ACTIVE", "")

		wallet.SetFaults(simnet.Faults{Revoked: true})
		if _, refused := agent.Post("wallet_get_balance", nil); !strings.Contains(refused.String(), "revoked") {
			t.Errorf("a revoked connection is explained as %s", refused)
		}
		wantListed("REVOKED", "was revoked")
		_, refused := agent.Post("wallet_pay_invoice", e2e.Args{"bolt11": in.World.Invoice(21).Text})
		agent.Want("WALLET_CANNOT_SEND", refused)
		wantListed("REVOKED", "was revoked")

		wallet.SetFaults(simnet.Faults{})
		wallet.SetPermissions(simnet.Permissions{Expired: true})
		for _, dryRun := range []bool{false, true} {
			_, refused := agent.Post("wallet_pay_invoice", e2e.Args{"bolt11": in.World.Invoice(21).Text, "dryRun": dryRun})
			agent.Want("WALLET_CANNOT_SEND", refused)
			wantListed("EXPIRED", "has expired")
		}

		wallet.SetPermissions(simnet.Permissions{})
		owner.Do(http.MethodGet, "/wallet/wallets/"+wallet.ID+"/balance", nil)
		wantListed("ACTIVE", "")
	})
}

func TestADryRunHeedsTheWalletsOwnBudget(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		owner := in.Owner()
		hub := owner.NewWallet(simnet.AlbyHub)
		hub.SetPermissions(simnet.Permissions{Budget: 100 * msat.Sat, Renewal: "never"})
		agent := owner.Connect(e2e.Consent{DailyLimitSats: 1000})
		pay := func(sats int64, dryRun bool, outcome, words string) {
			t.Helper()
			_, result := agent.Post("wallet_pay_invoice", e2e.Args{"bolt11": in.World.Invoice(sats).Text, "dryRun": dryRun})
			if agent.Want(outcome, result); !strings.Contains(result.String(), words) {
				t.Errorf("%d sats: no %q in %s", sats, words, result)
			}
		}
		pay(30, false, "SUCCEEDED", "")
		pay(61, true, "PAYMENT_FAILED", "at most 60 sats")
		pay(61, false, "PAYMENT_FAILED", "QUOTA_EXCEEDED")
		pay(60, true, "DRY_RUN", `"remainingSats":70`)
		pay(60, false, "SUCCEEDED", "")
		if shown := owner.Do(http.MethodGet, "/wallet/wallets/"+hub.ID+"/balance?budget=1", nil).Body; !strings.Contains(shown, "10 of 100 sats left") {
			t.Errorf("the owner is shown %s", shown)
		}
	})
}
