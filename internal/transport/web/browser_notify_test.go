//go:build integration

package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/notifytest"
)

func (b *tab) eval(script string) string {
	b.t.Helper()
	result, err := b.page.Eval(script)
	check(b.t, err)
	return result.Value.String()
}

// inWorker evaluates an expression in the site's service worker.
func (b *tab) inWorker(expression string) string {
	b.t.Helper()
	browser := b.page.Browser()
	targets, err := proto.TargetGetTargets{}.Call(browser)
	check(b.t, err)
	for _, target := range targets.TargetInfos {
		if target.URL == b.in.URL+"/service-worker.js" {
			attached, err := proto.TargetAttachToTarget{TargetID: target.TargetID, Flatten: true}.Call(browser)
			check(b.t, err)
			result, err := proto.RuntimeEvaluate{Expression: expression, AwaitPromise: true, ReturnByValue: true}.Call(browser.PageFromSession(attached.SessionID))
			check(b.t, err)
			return result.Result.Value.String() + result.Result.Description
		}
	}
	b.t.Fatal("no service worker runs")
	return ""
}

// Chromium's own PushManager would call its maker's push service, so the page gets a
// subscription at the test's, and DevTools hands each decrypted push to the worker.
func TestBrowserInstallsShowsAPushAndOpensItsApproval(t *testing.T) {
	service := notifytest.NewReceiver(t)
	in := startForBrowser(t, e2e.Bolt, e2e.AllowHost(service.Host))
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "<b>Shopper</b>", hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(0))})
	b := openTab(t, in)
	sub, privateKey := service.Subscribe()
	_, err := b.page.EvalOnNewDocument(fmt.Sprintf(`{
		const made = { endpoint: %q, toJSON() { return { endpoint: this.endpoint, keys: { p256dh: %q, auth: %q } } } };
		PushManager.prototype.subscribe = async (options) => (localStorage.vapidKey = options.applicationServerKey, made);
		PushManager.prototype.getSubscription = async () => (localStorage.vapidKey ? made : null);
	}`, sub.Endpoint, sub.P256dh, sub.Auth))
	check(t, err)
	check(t, proto.BrowserGrantPermissions{Permissions: []proto.BrowserPermissionType{proto.BrowserPermissionTypeNotifications}}.Call(b.page.Browser()))
	b.signInAs(owner)
	if problems, err := (proto.PageGetInstallabilityErrors{}).Call(b.page); err != nil || len(problems.InstallabilityErrors) > 0 {
		t.Errorf("the app cannot be installed: %+v, %v", problems.InstallabilityErrors[0], err)
	}

	b.press("Account")
	b.press("Notifications")
	b.fill("name", "My phone")
	b.press("Notify this device")
	b.see("This device will be notified", "My phone 5 of 10 events This device")

	waiting := agent.pay("AWAITING_APPROVAL", in.World.Invoice(4200).Text)
	e2e.Eventually(t, "it is pushed", func() bool { return len(service.Requests()) > 0 })
	plain := notifytest.Decrypt(t, sub, privateKey, b.eval(`() => localStorage.vapidKey`), service.Requests()[0])
	var registration proto.ServiceWorkerRegistrationID
	registered := b.page.EachEvent(func(e *proto.ServiceWorkerWorkerRegistrationUpdated) bool {
		for _, r := range e.Registrations {
			registration = r.RegistrationID
		}
		return registration != ""
	})
	// EachEvent turns the events on before it listens, so they are asked for again.
	check(t, proto.ServiceWorkerDisable{}.Call(b.page))
	check(t, proto.ServiceWorkerEnable{}.Call(b.page))
	registered()
	check(t, proto.ServiceWorkerEnable{}.Call(b.page))
	// Chromium can forget a notification that is listed while it is being shown, so the push is repeated.
	e2e.Eventually(t, "the worker shows it", func() bool {
		shown := b.inWorker(`registration.getNotifications().then(([n]) => (self.notification = n) ? n.title + " " + n.body : "")`)
		if strings.HasPrefix(shown, `Approve a payment of 4,200 sats? From the app "<b>Shopper</b>"`) {
			return true
		}
		check(t, proto.ServiceWorkerDeliverPushMessage{Origin: in.URL, RegistrationID: registration, Data: string(plain)}.Call(b.page))
		time.Sleep(200 * time.Millisecond)
		return false
	})
	// Only a real tap may open a window, and DevTools has none to give.
	opened := b.inWorker(`new Promise((resolve) => {
		clients.openWindow = resolve;
		dispatchEvent(Object.assign(new NotificationEvent("notificationclick", { notification }), { waitUntil() {} }));
	})`)
	if opened != waiting.ApprovalURL {
		t.Fatalf("a tap opens %s", opened)
	}
	b.open(opened)
	b.see("Approve this payment?", "4,200")
}

func TestBrowserManagesAWebhook(t *testing.T) {
	receiver := notifytest.NewReceiver(t)
	in := startForBrowser(t, e2e.Bolt, e2e.AllowHost(receiver.Host))
	b := openTab(t, in).signInAs(in.Owner())
	b.open("/wallet/notifications")
	b.fill("url", receiver.URL)
	b.press("Add webhook")
	b.see("whsec_")
	b.press("Done")
	b.see("10 of 10 events")
	b.checkLayout("notifications")

	b.press(receiver.URL)
	receiver.Status.Store(http.StatusInternalServerError)
	b.press("Send a test")
	b.see("Will retry", "answered 500")
	b.checkLayout("webhook")
	receiver.Status.Store(http.StatusOK)
	b.press("Retry")
	b.see("Delivered")
	b.press("Money came in")
	b.press("Save")
	b.see("Your choice is saved")
	b.press("Notifications")
	b.see("9 of 10 events")
	b.press(receiver.URL)
	b.press("Remove this webhook")
	b.see("It was removed")
}

func TestBrowserCountsApprovalsWhileInView(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Shopper", hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(0))})
	b := openTab(t, in).signInAs(owner)
	agent.pay("AWAITING_APPROVAL", in.World.Invoice(50).Text)
	b.see("A payment waits for your approval", "Payments 1")
	b.checkLayout("waiting")

	var asked atomic.Int32
	go b.page.Context(t.Context()).EachEvent(func(e *proto.NetworkRequestWillBeSent) {
		if strings.HasSuffix(e.Request.URL, "/wallet/waiting") {
			asked.Add(1)
		}
	})()
	setHidden := func(hidden bool) {
		b.eval(fmt.Sprintf(`() => { Object.defineProperty(document, "hidden", { value: %t, configurable: true }); document.dispatchEvent(new Event("visibilitychange")) }`, hidden))
	}
	setHidden(true)
	agent.pay("AWAITING_APPROVAL", in.World.Invoice(60).Text)
	before := asked.Load()
	if time.Sleep(5 * time.Second); asked.Load() != before {
		t.Error("a hidden page went on asking")
	}
	setHidden(false)
	b.press("2 payments wait for your approval")
	b.see("60 sats")
	if asked.Load() == before {
		t.Error("no request was seen at all")
	}
}
