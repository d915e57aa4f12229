package e2e_test

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestRacingPaymentsSpendAWeeksLimitAndAGrantOnce(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		if target.InProcess {
			in.AddServer()
		}
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		wallet.SetFaults(simnet.Faults{Fee: 10 * msat.Sat})
		agent, before := owner.Connect(e2e.Consent{}), wallet.Balance()
		agent.Want("SUCCEEDED", agent.Call("wallet_pay_invoice", e2e.Args{"bolt11": in.World.Invoice(90).Text, "memo": "Tide tables"}))
		owner.SignIn()
		owner.Call(http.MethodPatch, "/api/oauth/grants/"+agent.ConnectionID, e2e.Args{"weeklyLimitSats": 200}, nil)
		owner.Call(http.MethodPatch, "/api/account/limits", e2e.Args{"monthlyLimitSats": 5000}, nil)

		asked := agent.Want("AWAITING_APPROVAL", agent.Call("wallet_request_budget", e2e.Args{"amountSats": 200, "reason": "More tables"}))
		answerAt := "/api/account/budget-requests/" + path.Base(asked.ApprovalURL) + "/answer"
		if unproven := owner.Do(http.MethodPost, answerAt, e2e.Args{"answer": "once"}); unproven.Status < 400 || remainingSats(t, agent) != 100 {
			t.Fatalf("an answer with no proof gave %s", unproven)
		}
		proof, err := owner.Script.SignApproval(t.Context(), asked.ApprovalURL)
		if err != nil {
			t.Fatal(err)
		}
		owner.Call(http.MethodPost, answerAt, e2e.Args{"answer": "once", "nostrEvent": json.RawMessage(proof.Get("nostr"))}, nil)

		outcomes := countOutcomes(e2e.Together(8, func(int) e2e.Result { return agent.Pay(in.World.Invoice(90).Text) }))
		if debited := before - wallet.Balance(); debited != 400*msat.Sat || outcomes["BUDGET_EXCEEDED"] != 5 {
			t.Errorf("the wallet paid %d msat, with outcomes %v", debited, outcomes)
		}

		week := e2e.Args{"from": time.Now().AddDate(0, 0, -7).Format(time.RFC3339), "limit": 1}
		if listed := agent.Must("wallet_list_payments", week).JSON; !strings.Contains(listed, `"totals":{"count":4,"amountSats":360,"feesSats":40}`) {
			t.Error(listed)
		}
		if listed := agent.Must("wallet_list_payments", e2e.Args{"status": "FAILED"}).JSON; !strings.Contains(listed, `"payments":[],"totals":{"count":0,`) {
			t.Error(listed)
		}
		var issued struct{ Token string }
		owner.Call(http.MethodPost, "/api/jwt", nil, &issued)
		listed := in.Do(http.MethodGet, "/api/payments", nil, "Authorization", "Bearer "+issued.Token).Body
		if !strings.Contains(listed, `"memo":"Tide tables"`) || strings.Count(listed, `"appName":"`) != 4 {
			t.Error(listed)
		}
	})
}
