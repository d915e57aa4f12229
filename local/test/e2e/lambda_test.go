//go:build integration && unix

package e2e_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/emulator"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// deployed is an instance on Lambda, with an agent that may spend from the rig.
type deployed struct {
	*e2e.Instance
	server *emulator.Server
	rig    *testenv.Rig
	owner  *e2e.Owner
	agent  *e2e.Agent
}

func deployWithRig(t *testing.T, limitSats int64, configure ...func(*app.Config)) deployed {
	t.Helper()
	d := deployed{rig: testenv.StartRig(t)}
	d.Instance = e2e.Start(t, e2e.Lambda, append(configure, e2e.AllowHost(d.rig.RelayHost))...)
	d.server, d.owner = d.Servers()[0].(*emulator.Server), d.Owner()
	d.owner.AddWallet("Rig", d.rig.URI)
	d.agent = d.owner.Connect(e2e.Consent{DailyLimitSats: limitSats})
	return d
}

// spentSats reads the budget without making anything look a payment up.
func (d deployed) spentSats() int64 {
	return d.agent.Must("wallet_get_policies", nil).Budget.SpentLast24hSats
}

func wantFrozen(t *testing.T, server *emulator.Server, function string) {
	t.Helper()
	e2e.Eventually(t, function+" is frozen", func() bool {
		states, err := exec.CommandContext(t.Context(), "ps", "-o", "state=", "-p", fmt.Sprint(server.PIDsOf(function)[0])).Output()
		return err == nil && strings.HasPrefix(string(states), "T")
	})
}

func TestLambdaRecordsAReplyThatComesWhileItIsFrozen(t *testing.T) {
	t.Parallel()
	d := deployWithRig(t, 1000, func(c *app.Config) { c.PaymentWait, c.ReconcileEvery = 2*time.Second, time.Hour })
	// A warm listener is subscribed long before the reply, however loaded the machine.
	if _, err := d.server.Invoke("reconcile", []byte("{}")); err != nil {
		t.Fatal(err)
	}
	d.rig.Reset()
	d.rig.Fault(testenv.Fault{DelayMs: 10_000, FeeMsats: 3000})
	invoice := d.rig.Mint(testenv.Order{AmountSats: 21})

	d.agent.Want("UNKNOWN", d.agent.Pay(invoice.Bolt11))
	wantFrozen(t, d.server, "mcp")
	// Only the api function is woken to ask, and the owner's history looks nothing up.
	e2e.Eventually(t, "the late reply is recorded", func() bool {
		return strings.Contains(d.owner.Do(http.MethodGet, "/api/account/payments", nil).Body, `"SUCCEEDED"`)
	})

	repeat, stats := d.agent.Pay(invoice.Bolt11), d.rig.Stats()
	if !repeat.AlreadyPaid || repeat.Preimage != invoice.Preimage || repeat.Budget.SpentLast24hSats != 24 {
		t.Errorf("a repeat gave %s", repeat)
	}
	if stats.Pays[invoice.PaymentHash] != 1 || stats.Requests["lookup_invoice"]+stats.Requests["list_transactions"] != 0 {
		t.Errorf("want one payment and no lookup, got %v", stats.Requests)
	}
}

func TestLambdaPaysAfterItsSocketWasDroppedWhileFrozen(t *testing.T) {
	t.Parallel()
	d := deployWithRig(t, 1000)
	for _, invoice := range d.rig.MintMany(6, testenv.Order{AmountSats: 21}) {
		d.agent.Want("SUCCEEDED", d.agent.Pay(invoice.Bolt11))
		if pays := d.rig.Stats().Pays[invoice.PaymentHash]; pays != 1 {
			t.Errorf("the wallet got %d requests", pays)
		}
		wantFrozen(t, d.server, "mcp")
		d.rig.Kick()
	}
}

func TestLambdaPaysAfterItsSocketDiedUnnoticed(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Lambda)
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	agent := owner.Connect(e2e.Consent{DailyLimitSats: 1000})
	agent.Want("SUCCEEDED", agent.Pay(in.World.Invoice(21).Text))

	in.World.Relay.Freeze()
	time.Sleep(2 * time.Second) // Until then the relay's last answer is the proof.
	invoice := in.World.Invoice(22)
	agent.Want("SUCCEEDED", agent.Pay(invoice.Text))
	if requests := wallet.Truth(invoice.PaymentHash).Requests; requests != 1 {
		t.Errorf("the wallet got %d requests", requests)
	}
}

func TestDynamoDBFaultsAtEachStepOfAPayment(t *testing.T) {
	t.Parallel()
	d := deployWithRig(t, 10_000, func(c *app.Config) { c.ReconcileEvery = time.Hour })
	d.rig.Fault(testenv.Fault{AllowRepeat: true})
	const ok, conflict, throttle, lost = emulator.NoFault, emulator.Conflict, emulator.Throttle, emulator.LoseAnswer
	const unprocessed, commit, read = emulator.Unprocessed, "TransactWriteItems", "BatchGetItem"

	for i, c := range []struct {
		name, operation string
		faults          []emulator.Fault
	}{
		{"the hold conflicts", commit, []emulator.Fault{conflict, conflict}},
		{"the outcome conflicts", commit, []emulator.Fault{ok, conflict, conflict}},
		{"both are throttled", commit, []emulator.Fault{throttle, throttle, ok, throttle}},
		{"the hold never arrives", commit, []emulator.Fault{emulator.LoseRequest}},
		{"the hold's answer is lost", commit, []emulator.Fault{lost}},
		{"the hold's answer is lost and its retry conflicts", commit, []emulator.Fault{lost, conflict}},
		{"the outcome's answer is lost", commit, []emulator.Fault{ok, lost}},
		{"the outcome's answer is lost and its retry conflicts", commit, []emulator.Fault{ok, lost, conflict}},
		{"keys are left unprocessed", read, []emulator.Fault{unprocessed, unprocessed, ok, unprocessed, unprocessed}},
		{"reads are throttled", read, []emulator.Fault{throttle, ok, throttle, lost}},
	} {
		faults := make(chan emulator.Fault, len(c.faults))
		for _, fault := range c.faults {
			faults <- fault
		}
		close(faults)
		d.server.DynamoDB.Inject(func(operation string, _ []byte) emulator.Fault {
			if operation != c.operation {
				return ok
			}
			return <-faults
		})
		invoice := d.rig.Mint(testenv.Order{AmountSats: 100})
		paid, unused := d.agent.Pay(invoice.Bolt11), len(faults)
		if pays, spent := d.rig.Stats().Pays[invoice.PaymentHash], d.spentSats(); paid.Preimage != invoice.Preimage || pays != 1 || spent != int64(100*(i+1)) || unused > 0 {
			t.Fatalf("when %s: %d requests, %d sats spent in all, %d faults unused, and %s", c.name, pays, spent, unused, paid)
		}
	}
}

func TestDynamoDBFaultsAmongConcurrentPayments(t *testing.T) {
	t.Parallel()
	const limitSats, callsEach = 450, 2
	d := deployWithRig(t, limitSats)
	d.rig.Fault(testenv.Fault{AllowRepeat: true, FeeMsats: 10_000})
	invoices, before := d.rig.MintMany(6, testenv.Order{AmountSats: 100}), d.rig.Stats().BalanceMsats

	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	d.server.DynamoDB.Inject(func(string, []byte) emulator.Fault {
		mu.Lock()
		defer mu.Unlock()
		if random.IntN(4) > 0 {
			return emulator.NoFault
		}
		return emulator.Fault(1 + random.IntN(int(emulator.LoseRequest)))
	})
	answers := e2e.Together(callsEach*len(invoices), func(i int) e2e.Result { return d.agent.Pay(invoices[i/callsEach].Bolt11) })
	d.server.DynamoDB.Inject(func(string, []byte) emulator.Fault { return emulator.NoFault })

	stats := d.rig.Stats()
	for i, answer := range answers {
		invoice := invoices[i/callsEach]
		pays := stats.Pays[invoice.PaymentHash]
		if pays > 1 || answer.Status == "SUCCEEDED" && (pays == 0 || answer.Preimage != invoice.Preimage) {
			t.Errorf("the wallet got %d requests, and the agent %s", pays, answer)
		}
	}
	var recordedSats int64
	for _, payment := range d.agent.Must("wallet_list_payments", nil).Payments {
		if (payment.Status == "SUCCEEDED") != (stats.Pays[payment.PaymentHash] == 1) && payment.Status != "FAILED" {
			t.Errorf("the wallet got %d requests for %+v", stats.Pays[payment.PaymentHash], payment)
		} else if payment.Status == "SUCCEEDED" {
			recordedSats += payment.AmountSats + payment.FeesPaidSats
		}
	}
	if leftSats := (before - stats.BalanceMsats) / 1000; leftSats == 0 || leftSats > limitSats || leftSats != recordedSats || leftSats != d.spentSats() {
		t.Errorf("%d sats left the wallet; the history has %d and the budget %d of %d", leftSats, recordedSats, d.spentSats(), limitSats)
	}
}

func TestLambdaMailsApprovalCodesThroughSES(t *testing.T) {
	t.Parallel()
	withMail := e2e.Lambda
	withMail.Deploy = func(t testing.TB, setup e2e.Setup) func() e2e.Server {
		setup.Config.MailFrom = "satchel@example.com"
		return e2e.Lambda.Deploy(t, setup)
	}
	a := newApprovals(t, withMail) // The web function sends the first mail, and mcp the second.
	w := a.ask(200)
	a.owner.Call(http.MethodPost, "/api/account/payments/"+w.PaymentID+"/code", nil, nil)
	if messages := a.CodeMail(); len(messages) != 3 || messages[0].To != "owner@example.com" || messages[0].Subject == "" {
		t.Errorf("SES got %q", messages)
	}
	a.approve(w, a.newestCode())
	if status := a.status(w); status != "SUCCEEDED" {
		t.Errorf("after approval the payment is %s", status)
	}
}

func TestLambdaMayReadListsAndLogsNoArguments(t *testing.T) {
	t.Parallel()
	key := nostrkey.Generate()
	in := e2e.Start(t, e2e.Lambda, func(c *app.Config) { c.Admin, c.Registration = key.Public(), "closed" })
	admin := in.OwnerWith(key)
	admin.NewWallet(simnet.Standard)
	agent := admin.Connect(e2e.Consent{UseRole: true})
	agent.Must("list_users", nil)
	admin.Call(http.MethodGet, "/api/admin/users", nil, nil)
	if page := admin.Do(http.MethodGet, "/admin", nil); page.Status != http.StatusOK {
		t.Errorf("/admin: %s", page)
	}

	invoice := in.World.Invoice(21)
	response, paid := agent.Post("wallet_pay_invoice", e2e.Args{"bolt11": invoice.Text})
	agent.Want("SUCCEEDED", paid)
	e2e.Eventually(t, "the call is logged with the gateway's request ID", func() bool {
		return slices.ContainsFunc(strings.Split(in.Log(), "\n"), func(line string) bool {
			return json.Valid([]byte(line)) && strings.Contains(line, "wallet_pay_invoice") && strings.Contains(line, `"`+response.Header.Get("X-Request-Id")+`"`)
		})
	})
	for _, private := range []string{invoice.Text, invoice.Preimage, agent.Token, agent.RefreshToken} {
		if strings.Contains(in.Log(), private) {
			t.Errorf("the log has %s", private)
		}
	}
}

func TestLambdaReconcilerLeavesWhatItHasNoTimeForStillDue(t *testing.T) {
	t.Parallel()
	d := deployWithRig(t, 1000, func(c *app.Config) { c.ReconcileEvery = 250 * time.Millisecond })
	redeploy := func(timeoutSeconds int) {
		d.Servers()[0].Kill()
		d.server.Stack.Functions["reconcile"].TimeoutSeconds = timeoutSeconds
		d.Crash()
	}
	usual := d.server.Stack.Functions["reconcile"].TimeoutSeconds
	redeploy(14) // With ten seconds kept back, that is too little to start a check.
	d.rig.Fault(testenv.Fault{Outcome: "pending", FeeMsats: 1000})
	invoice := d.rig.Mint(testenv.Order{AmountSats: 21})
	d.agent.Want("UNKNOWN", d.agent.Pay(invoice.Bolt11))
	d.rig.Resolve(invoice.PaymentHash, "settled")

	e2e.Eventually(t, "two runs have left the payment due", func() bool {
		return strings.Count(d.Log(), `"PaymentsChecked":0,"PaymentsDue":1,`) >= 2
	})
	redeploy(usual)
	e2e.Eventually(t, "a run with time has settled it", func() bool { return d.spentSats() == 22 })
}
