//go:build integration

package e2e_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/notifytest"
)

// With no scheduled run to help, the hand-off alone must deliver.
func TestAnApprovalIsPushedAndPostedAsOutsidersExpect(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		service := notifytest.NewReceiver(t)
		h := newHooked(t, target, e2e.AllowHost(service.Host), func(c *app.Config) { c.ReconcileEvery, c.MailFrom = time.Hour, mailFromOn(target) })
		agent := h.owner.Connect(e2e.Consent{ApproveAboveSats: new(int64(0))})
		h.await("connection.created", nil)

		h.owner.SignIn()
		vapidKey := regexp.MustCompile(`data-push="([^"]+)"`).FindStringSubmatch(h.owner.Do(http.MethodGet, "/wallet/notifications", nil).Body)[1]
		sub, privateKey := service.Subscribe()
		submit(t, h.owner, "/wallet/notifications/devices", url.Values{"endpoint": {sub.Endpoint}, "p256dh": {sub.P256dh}, "auth": {sub.Auth}})
		mails := target.InProcess || mailFromOn(target) != ""
		if mails {
			h.owner.Call(http.MethodPost, "/api/account/email", e2e.Args{"email": "owner@example.com"}, nil)
			h.owner.Call(http.MethodPost, "/api/account/email/confirm", e2e.Args{"code": script.Code(h.Outbox.Messages()[0].Text)}, nil)
		}

		waiting, asked := agent.Want("AWAITING_APPROVAL", agent.Pay(h.World.Invoice(4200).Text)), time.Now()
		e2e.Eventually(t, "it is pushed", func() bool { return len(service.Requests()) > 0 })
		t.Logf("pushed %v after the call", time.Since(asked))
		push := service.Requests()[0]
		plain := notifytest.Decrypt(t, sub, privateKey, vapidKey, push)
		var shown struct{ Title, URL string }
		if json.Unmarshal(plain, &shown) != nil || shown.Title != "Approve a payment of 4,200 sats?" || shown.URL != waiting.ApprovalURL || push.Header.Get("Urgency") != "high" {
			t.Errorf("the push is %s, with %v", plain, push.Header)
		}
		if mails {
			if code := script.Code(h.Outbox.Messages()[0].Text); strings.Contains(string(plain), code) {
				t.Errorf("the push holds the code %q: %s", code, plain)
			}
			h.owner.Connect(e2e.Consent{})
			e2e.Eventually(t, "a new connection is mailed", func() bool { return h.Outbox.Messages()[0].Subject == "A new app is connected" })
		}

		h.await("payment.awaiting_approval", nil)
		if output, err := notifytest.Verify(t, h.hook.Secret, h.receiver.Requests()...); err != nil {
			t.Errorf("%v: %s", err, output)
		}
		altered := h.receiver.Requests()[0]
		altered.Body = append([]byte(" "), altered.Body...)
		if _, err := notifytest.Verify(t, h.hook.Secret, altered); err == nil {
			t.Error("an altered body was verified")
		}
	})
}

func mailFromOn(target e2e.Target) string {
	if target.Name == "lambda" {
		return "satchel@example.com"
	}
	return ""
}

// The receiver refuses until the process is dead, so only its successor can deliver.
func TestAnEventSurvivesAKillBetweenCommitAndDelivery(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		h := newHooked(t, target, oftenReconciled)
		agent := h.owner.Connect(e2e.Consent{})
		h.receiver.Status.Store(http.StatusServiceUnavailable)
		paid := agent.Want("SUCCEEDED", agent.Pay(h.World.Invoice(21).Text))
		h.Crash()
		h.receiver.Status.Store(http.StatusOK)
		if target.InProcess {
			h.Advance(time.Minute)
		}
		delivered := h.await("payment.succeeded", e2e.Args{"paymentId": paid.PaymentID})
		for _, request := range h.receiver.Requests() {
			if id := request.Header.Get("webhook-id"); strings.Contains(string(request.Body), paid.PaymentID) && id != delivered.ID {
				t.Errorf("one event came as %s and %s", id, delivered.ID)
			}
		}
	})
}
