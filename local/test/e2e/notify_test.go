package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/notifytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// hooked is an instance whose owner has a wallet, and a webhook for every event.
type hooked struct {
	*e2e.Instance
	t        *testing.T
	owner    *e2e.Owner
	wallet   *e2e.Wallet
	receiver *notifytest.Receiver
	hook     notify.NewWebhook
}

func newHooked(t *testing.T, target e2e.Target, configure ...func(*app.Config)) *hooked {
	t.Helper()
	h := &hooked{t: t, receiver: notifytest.NewReceiver(t)}
	h.Instance = e2e.Start(t, target, append(configure, e2e.AllowHost(h.receiver.Host))...)
	h.owner = h.Owner()
	h.wallet = h.owner.NewWallet(simnet.Standard)
	if made := h.owner.Do(http.MethodPost, "/api/webhooks", e2e.Args{"url": h.receiver.URL}); made.Status != http.StatusCreated || made.Decode(&h.hook) != nil {
		t.Fatal(made)
	}
	return h
}

// await returns the first event of a type whose data has those names and values.
func (h *hooked) await(eventType string, want e2e.Args) (found notifytest.Event) {
	h.t.Helper()
	defer func() {
		if h.t.Failed() {
			h.t.Logf("want %v in %v", want, h.receiver.Events(""))
		}
	}()
	e2e.Eventually(h.t, eventType+" is posted", func() bool {
		for _, found = range h.receiver.Events(eventType) {
			matches := true
			for name, value := range want {
				matches = matches && found.Data[name] == value
			}
			if matches {
				return true
			}
		}
		return false
	})
	return found
}

func oftenReconciled(c *app.Config) { c.ReconcileEvery = 250 * time.Millisecond }

func TestAWebhookHearsOfAnAppsWholeLife(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		h := newHooked(t, target, oftenReconciled)
		agent := h.owner.Connect(e2e.Consent{DailyLimitSats: 1000, ApproveAboveSats: new(int64(500))})
		h.await("connection.created", e2e.Args{"connectionId": agent.ConnectionID, "app": agent.Name, "dailyLimitSats": 1000.0})

		waiting := agent.Want("AWAITING_APPROVAL", agent.Pay(h.World.Invoice(600).Text))
		h.await("payment.awaiting_approval", e2e.Args{"paymentId": waiting.PaymentID, "amountSats": 600.0})
		h.owner.Call(http.MethodPost, "/api/account/payments/"+waiting.PaymentID+"/deny", nil, nil)
		h.await("payment.failed", e2e.Args{"paymentId": waiting.PaymentID, "provisional": false})

		spender := h.owner.Connect(e2e.Consent{DailyLimitSats: 1000})
		for _, sats := range []int64{700, 150, 50} {
			invoice := h.World.Invoice(sats)
			paid := spender.Want("SUCCEEDED", spender.Pay(invoice.Text))
			h.await("payment.succeeded", e2e.Args{"paymentId": paid.PaymentID, "paymentHash": invoice.PaymentHash, "provisional": false, "preimage": nil})
		}
		h.await("budget.low", e2e.Args{"connectionId": spender.ConnectionID, "limit": "dailyLimitSats", "remainingSats": 140.0})

		spender.Must("wallet_request_budget", e2e.Args{"amountSats": 500, "reason": "More data"})
		h.await("budget.requested", e2e.Args{"connectionId": spender.ConnectionID, "amountSats": 500.0, "reason": "More data"})

		var made struct{ Bolt11, PaymentHash string }
		if err := h.owner.Connect(e2e.Consent{Scopes: []string{"read", "write"}}).Must("wallet_make_invoice", e2e.Args{"amountSats": 21}).Decode(&made); err != nil {
			t.Fatal(err)
		}
		if _, err := h.World.PayIn(made.Bolt11); err != nil {
			t.Fatal(err)
		}
		spender.Must("wallet_lookup_invoice", e2e.Args{"paymentHash": made.PaymentHash})
		h.await("invoice.paid", e2e.Args{"paymentHash": made.PaymentHash, "amountSats": 21.0})

		h.owner.Revoke(agent)
		h.await("connection.ended", e2e.Args{"connectionId": agent.ConnectionID, "reason": "revoked"})
		if low := h.receiver.Events("budget.low"); low[0].ID != low[len(low)-1].ID {
			t.Errorf("one limit ran low more than once: %v", low)
		}
	})
}

func TestAnUnknownPaymentIsToldLateAndACorrectionSaysSo(t *testing.T) {
	t.Parallel()
	h := newHooked(t, e2e.Bolt, oftenReconciled)
	agent, invoice := h.owner.Connect(e2e.Consent{}), h.World.Invoice(21)
	h.wallet.SetFaults(simnet.Faults{ErrorCode: "INTERNAL"})
	unknown := agent.Want("UNKNOWN", agent.Pay(invoice.Text))
	h.owner.Call(http.MethodPost, "/api/webhooks/"+h.hook.ID+"/test", nil, nil)
	if h.await("test", nil); len(h.receiver.Events("payment.unknown")) > 0 {
		t.Error("the owner was told at once")
	}
	h.Advance(3 * time.Minute)
	h.await("payment.unknown", e2e.Args{"paymentId": unknown.PaymentID})

	h.owner.SignIn()
	resolve := "/api/account/payments/" + unknown.PaymentID + "/resolve"
	h.owner.Call(http.MethodPost, resolve, e2e.Args{"paid": false}, nil)
	failed := h.await("payment.failed", e2e.Args{"provisional": true, "corrects": nil})
	h.owner.Call(http.MethodPost, resolve, e2e.Args{"paid": true}, nil)
	if paid := h.await("payment.succeeded", e2e.Args{"provisional": true, "corrects": "FAILED"}); paid.Timestamp < failed.Timestamp {
		t.Errorf("the correction is dated %s, before %s", paid.Timestamp, failed.Timestamp)
	}
}

func TestAWalletThatStaysOutOfReachIsToldOnce(t *testing.T) {
	t.Parallel()
	h := newHooked(t, e2e.Bolt, oftenReconciled)
	agent := h.owner.Connect(e2e.Consent{})
	var me struct{ ID string }
	h.owner.Call(http.MethodGet, "/api/account", nil, &me)
	health := wallet.HealthAt(me.ID, h.wallet.ID)
	reload := func() *wallet.Health {
		h.Local().App.Wallets.Monitor.Wait()
		if err := store.Load(t.Context(), h.Local().App.Store, health); err != nil {
			t.Fatal(err)
		}
		return &health.Value
	}
	if agent.Must("wallet_get_balance", nil); reload().WalletID != "" {
		t.Errorf("a wallet that answers has a record: %+v", health.Value)
	}

	h.World.Relay.SetFaults(relay.Faults{Down: true})
	agent.Want("WALLET_UNAVAILABLE", agent.Call("wallet_get_balance", nil))
	if reload().Problem == "" || health.Value.AnsweredAt.IsZero() || health.Value.Confirmed {
		t.Errorf("after one failure: %+v", health.Value)
	}
	h.Advance(2 * time.Minute)
	h.await("wallet.unreachable", e2e.Args{"walletId": h.wallet.ID})
	h.Advance(10 * time.Minute)
	e2e.Eventually(t, "it is checked again", func() bool { return reload().CheckAt.After(h.Now()) })

	h.World.Relay.SetFaults(relay.Faults{})
	h.Advance(time.Hour)
	e2e.Eventually(t, "it is well again", func() bool { return reload().Problem == "" })
	if told := h.receiver.Events("wallet.unreachable"); len(told) != 1 {
		t.Errorf("the owner was told %v", told)
	}
}

func TestAnApprovalIsMailedOnceAndANewConnectionToo(t *testing.T) {
	t.Parallel()
	h := newHooked(t, e2e.Bolt)
	h.owner.Call(http.MethodPost, "/api/account/email", e2e.Args{"email": "owner@example.com"}, nil)
	h.owner.Call(http.MethodPost, "/api/account/email/confirm", e2e.Args{"code": script.Code(h.Outbox.Messages()[0].Text)}, nil)
	agent := h.owner.Connect(e2e.Consent{ApproveAboveSats: new(int64(0))})
	e2e.Eventually(t, "the connection is mailed", func() bool { return h.Outbox.Messages()[0].Subject == "A new app is connected" })
	waiting := agent.Want("AWAITING_APPROVAL", agent.Pay(h.World.Invoice(21).Text))
	h.await("payment.awaiting_approval", nil)
	submit(t, h.owner, "/wallet/notifications/mail/test", url.Values{})
	e2e.Eventually(t, "the test is mailed", func() bool { return h.Outbox.Messages()[0].Subject == "A test from Satchel" })
	if mail := h.Outbox.Messages(); len(mail) != 4 || !strings.Contains(mail[1].Text, waiting.ApprovalURL) || script.Code(mail[1].Text) == "" {
		t.Errorf("the mail is %q", mail)
	}
}

func TestChannelsAddNoRoundTripToAPayment(t *testing.T) {
	t.Parallel()
	counter := new(storetest.Counter)
	h := newHooked(t, e2e.InProcess("counted", func(t testing.TB) store.Store {
		counter.Store = storetest.Bolt(t)
		return counter
	}), func(c *app.Config) { c.ReconcileEvery = time.Hour })
	h.Local().App.Notify.HandOff = nil // Deliveries would be counted too.
	fewestTrips := func(owner *e2e.Owner) int {
		agent, fewest := owner.Connect(e2e.Consent{}), 100
		for range 8 {
			invoice := h.World.Invoice(1).Text
			counter.Take()
			agent.Want("SUCCEEDED", agent.Pay(invoice))
			fewest = min(fewest, counter.Take())
		}
		return fewest
	}
	plain := h.Owner()
	plain.NewWallet(simnet.Standard)
	if with, without := fewestTrips(h.owner), fewestTrips(plain); with != without {
		t.Errorf("%d round trips with a webhook, and %d without", with, without)
	}
}

func TestTheSandboxShowsWhatWasPushedAndPosted(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, e2e.Sandbox)
	owner := in.OwnerWith(nil)
	submit(t, owner, "/sandbox/phone", url.Values{})
	owner.Call(http.MethodPost, "/api/webhooks", e2e.Args{"url": in.URL + "/sandbox/receiver"}, nil)
	owner.Connect(e2e.Consent{})
	e2e.Eventually(t, "the page shows both", func() bool {
		page := in.Do(http.MethodGet, "/sandbox", nil).Text()
		return strings.Contains(page, "Pushed to Pretend phone") && strings.Contains(page, `"type":"connection.created"`) && !strings.Contains(page, "Not taken")
	})
}
