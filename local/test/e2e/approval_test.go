package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// approvals is an owner with a verified mail address, and an agent whose
// payments above 50 sats wait for them.
type approvals struct {
	*e2e.Instance
	t      *testing.T
	owner  *e2e.Owner
	wallet *e2e.Wallet
	agent  *e2e.Agent
}

// waiting is a payment that awaits approval, and the code that was mailed for it.
type waiting struct {
	e2e.Result
	invoice simnet.Invoice
	code    string
}

func newApprovals(t *testing.T, target e2e.Target) *approvals {
	t.Helper()
	a := &approvals{Instance: e2e.Start(t, target), t: t}
	a.owner = a.Owner()
	a.wallet = a.owner.NewWallet(simnet.Standard)
	a.wallet.SetFaults(simnet.Faults{PayRepeats: true})
	a.submit("/wallet/account/email", url.Values{"email": {"owner@example.com"}})
	a.submit("/wallet/account/email/confirm", url.Values{"code": {a.newestCode()}})
	a.agent = a.owner.Connect(e2e.Consent{DailyLimitSats: 1000, ApproveAboveSats: new(int64(50))})
	return a
}

func (a *approvals) submit(path string, fields url.Values) {
	a.t.Helper()
	submit(a.t, a.owner, path, fields)
}

// submit posts a form that must be taken.
func submit(t *testing.T, owner *e2e.Owner, path string, fields url.Values) {
	t.Helper()
	if got := owner.Do(http.MethodPost, path, fields); got.Status != http.StatusSeeOther {
		t.Fatalf("POST %s: %s", path, got)
	}
}

func (a *approvals) newestCode() string {
	a.t.Helper()
	messages := a.CodeMail()
	if len(messages) == 0 || script.Code(messages[0].Text) == "" {
		a.t.Fatalf("no code was mailed: %q", messages)
	}
	return script.Code(messages[0].Text)
}

func (a *approvals) ask(sats int64) waiting {
	a.t.Helper()
	invoice, mailed := a.World.Invoice(sats), len(a.CodeMail())
	asked := a.agent.Want("AWAITING_APPROVAL", a.agent.Pay(invoice.Text))
	if len(a.CodeMail()) == mailed {
		a.submit(asked.ApprovalURL+"/code", url.Values{})
	}
	w := waiting{Result: asked, invoice: invoice, code: a.newestCode()}
	if asked.IsError || strings.Contains(asked.ApprovalURL+asked.Message, w.code) {
		a.t.Errorf("with the code %s: %s", w.code, asked)
	}
	return w
}

func (a *approvals) approve(w waiting, code string) *e2e.Response {
	a.t.Helper()
	return a.owner.Do(http.MethodPost, w.ApprovalURL, url.Values{"code": {code}})
}

func (a *approvals) status(w waiting) string {
	a.t.Helper()
	return a.agent.Call("wallet_payment_status", e2e.Args{"paymentId": w.PaymentID}).Status
}

func (a *approvals) wantNothingPaid() {
	a.t.Helper()
	if requests := a.wallet.Requests("pay_invoice"); requests != 0 {
		a.t.Errorf("%d requests reached the wallet", requests)
	}
}

func TestApprovalPaysTheWaitingPaymentOnce(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		a := newApprovals(t, target)
		a.AddServer()
		w := a.ask(200)
		if replayed := a.agent.Want("AWAITING_APPROVAL", a.agent.Pay(w.invoice.Text)); replayed.PaymentID != w.PaymentID || replayed.Budget.RemainingSats != 1000 {
			t.Errorf("first %s, then %s", w, replayed)
		}
		if page := a.owner.Do(http.MethodGet, w.ApprovalURL, nil).Text(); !strings.Contains(page, "200") || !strings.Contains(page, w.invoice.Description) {
			t.Errorf("the page says: %s", page)
		}
		a.wantNothingPaid()

		e2e.Together(12, func(i int) any {
			if i%2 == 0 {
				return a.approve(w, w.code)
			}
			return a.agent.Pay(w.invoice.Text)
		})
		a.approve(w, w.code)

		paid := a.agent.Want("SUCCEEDED", a.agent.Pay(w.invoice.Text))
		if paid.PaymentID != w.PaymentID || paid.Preimage != w.invoice.Preimage || paid.Budget.RemainingSats != 800 {
			t.Errorf("in the end: %s", paid)
		}
		if requests := a.wallet.Requests("pay_invoice"); requests != 1 || a.wallet.Spent() != w.invoice.Amount {
			t.Errorf("%d requests took %d msat", requests, a.wallet.Spent())
		}
	})
}

func TestApprovalBySignaturePaysTheInvoiceFirstFetched(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		agent := owner.Connect(e2e.Consent{ApproveAboveSats: new(int64(0))})
		first := agent.Want("AWAITING_APPROVAL", send(agent, in.Shop.Address(), 100, "first"))
		second := agent.Want("AWAITING_APPROVAL", send(agent, in.Shop.Address(), 200, "second"))
		proof, err := owner.Script.SignApproval(t.Context(), first.ApprovalURL)
		if err != nil {
			t.Fatal(err)
		}

		if got := owner.Do(http.MethodPost, second.ApprovalURL, proof); got.Status != http.StatusForbidden {
			t.Errorf("one payment's signature on another: %s", got)
		}
		submit(t, owner, first.ApprovalURL, proof)
		agent.Want("SUCCEEDED", send(agent, in.Shop.Address(), 100, "first"))
		if wallet.Requests("pay_invoice") != 1 || wallet.Truth(first.PaymentHash).Paid != 1 {
			t.Errorf("the wallet did %+v", wallet.History())
		}
	})
}

func TestEndedApprovalPaysNothing(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*approvals, waiting){
		"denied":  func(a *approvals, w waiting) { a.submit(w.ApprovalURL+"/deny", url.Values{}) },
		"lapsed":  func(a *approvals, _ waiting) { a.Advance(15*time.Minute + time.Second) },
		"revoked": func(a *approvals, _ waiting) { a.owner.Revoke(a.agent) },
		"paused":  func(a *approvals, _ waiting) { a.submit("/wallet/pause", url.Values{}) },
		"limit lowered": func(a *approvals, _ waiting) {
			a.owner.Call(http.MethodPatch, "/api/oauth/grants/"+a.agent.ConnectionID, e2e.Args{"dailyLimitSats": 200}, nil)
		},
		"five wrong codes": func(a *approvals, w waiting) {
			// All at once, so that none of them goes uncounted.
			e2e.Together(5, func(i int) any { return a.approve(w, fmt.Sprintf("%s%d", w.code[:5], (int(w.code[5]-'0')+1+i)%10)) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
				a := newApprovals(t, target)
				w := a.ask(200)
				end(a, w)
				a.approve(w, w.code)
				a.wantNothingPaid()
			})
		})
	}
}

func TestOnlyTheOwnerWithItsOwnCodeApproves(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		a := newApprovals(t, target)
		w, other := a.ask(200), a.ask(300)
		form := url.Values{"code": {w.code}}
		var api struct{ Token string }
		if err := a.Do(http.MethodPost, "/api/jwt", nil, "Authorization", a.owner.Script.NIP98(http.MethodPost, "/api/jwt")).Decode(&api); err != nil || api.Token == "" {
			t.Fatalf("no API token: %v", err)
		}
		instanceURL, _ := url.Parse(a.URL)
		cookieName := a.owner.Script.Client.Jar.Cookies(instanceURL)[0].Name

		a.Owner().Do(http.MethodPost, w.ApprovalURL, form)
		a.Do(http.MethodPost, w.ApprovalURL, form)
		for _, token := range []string{a.agent.Token, a.agent.RefreshToken, api.Token} {
			a.Do(http.MethodPost, w.ApprovalURL, form, "Authorization", "Bearer "+token)
			a.Do(http.MethodPost, w.ApprovalURL, form, "Cookie", cookieName+"="+token)
		}
		a.owner.Do(http.MethodPost, w.ApprovalURL, form, "Origin", "https://elsewhere.example")
		if other.code != w.code {
			a.approve(w, other.code)
		}
		a.wantNothingPaid()

		// None of that spoilt the approval, and it covers one payment.
		a.approve(w, w.code)
		if a.status(w) != "SUCCEEDED" || a.status(other) != "AWAITING_APPROVAL" || a.wallet.Spent() != w.invoice.Amount {
			t.Errorf("the payments are %s and %s, and the wallet spent %d msat", a.status(w), a.status(other), a.wallet.Spent())
		}
	})
}
