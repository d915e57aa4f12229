package notify_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/notifytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestOnlyChosenEventsAreWritten(t *testing.T) {
	r := newRig(t, storetest.NewMemory())
	wanted := func(e notify.Event) bool { return notify.Record(r.owner(), r.Now(), e) != nil }
	for _, eventType := range notify.Types {
		if wanted(event(eventType)) {
			t.Errorf("%s is written for an account with no channel", eventType)
		}
	}
	_, hook := r.webhook(notify.PaymentFailed)
	correction := event(notify.PaymentSucceeded)
	correction.Corrects = notify.PaymentFailed
	if !wanted(event(notify.PaymentFailed)) || wanted(event(notify.PaymentSucceeded)) || !wanted(correction) {
		t.Error("want failures and their corrections, and no other success")
	}
	r.check(r.Remove(t.Context(), r.actor, hook.ID))
	if wanted(event(notify.PaymentFailed)) {
		t.Error("an event is written after its channel was removed")
	}
}

func TestRetriesBackOffForADayUnderOneID(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		r := newRig(t, s)
		receiver, hook := r.webhook()
		receiver.Status.Store(http.StatusInternalServerError)
		version := r.record().Version
		r.commit(1, event(notify.InvoicePaid))
		r.after(0)
		for range 11 {
			r.after(5 * time.Second)
		}
		if tries := len(receiver.Requests()); tries != 4 {
			t.Errorf("%d tries in the first minute", tries)
		}
		for range 23 {
			r.after(time.Hour)
		}
		if got := r.channels()[0]; got.Waiting != 1 || got.Recent[0].Status != notify.Retrying {
			t.Errorf("within a day: %+v", got)
		}
		r.after(4 * time.Hour)
		last := r.channels()[0].Recent[0]
		if last.Status != notify.GivenUp || last.Tries != len(receiver.Requests()) || last.Tries > 20 || !strings.Contains(last.Problem, "500") {
			t.Errorf("after a day: %+v", last)
		}

		receiver.Status.Store(http.StatusOK)
		again, err := r.Retry(t.Context(), r.owner(), hook.ID, last.EventID)
		if err != nil || again.Status != notify.Delivered || again.Tries != last.Tries+1 {
			t.Errorf("Retry gave %+v, %v", again, err)
		}
		for _, request := range receiver.Requests() {
			if request.Header.Get("webhook-id") != last.EventID || !bytes.Equal(request.Body, receiver.Requests()[0].Body) {
				t.Errorf("a retry differs: %v %s", request.Header, request.Body)
			}
		}
		if r.record().Version != version {
			t.Error("a delivery rewrote the account's record")
		}
	})
}

func TestAHangingReceiverHoldsUpNoOtherAndADeadProcessIsTakenOver(t *testing.T) {
	faulty := &storetest.Faulty{Store: storetest.NewMemory()}
	r := newRig(t, faulty)
	dead, _ := r.webhook()
	alive, _ := r.webhook()
	dead.Status.Store(notifytest.Hang)
	r.commit(3, event(notify.InvoicePaid))
	ctx, kill := context.WithCancel(t.Context())
	courier := r.start(ctx)
	e2e.Eventually(t, "one receiver has all while the other hangs", func() bool { return len(alive.Events("")) == 3 && len(dead.Requests()) == 1 })

	faulty.Down.Store(true)
	kill()
	courier.Wait()
	faulty.Down.Store(false)
	dead.Status.Store(http.StatusOK)
	if r.after(10 * time.Second); len(dead.Requests()) != 1 {
		t.Error("a second process sent while the first might")
	}
	if r.after(10 * time.Second); len(dead.Events("")) != 3 {
		t.Errorf("after the takeover the receiver has %v", dead.Events(""))
	}
}

func TestEveryEventArrivesWhateverFails(t *testing.T) {
	receiver := notifytest.NewReceiver(t)
	rapid.Check(t, func(rt *rapid.T) {
		faulty := &storetest.Faulty{Store: storetest.NewMemory()}
		r, before, committed := newRig(t, faulty), len(receiver.Events("")), 0
		_, err := r.AddWebhook(t.Context(), r.actor, receiver.URL, nil)
		r.check(err)
		for range rapid.IntRange(1, 5).Draw(rt, "steps") {
			faulty.Decide = nil
			e := event(notify.InvoicePaid)
			committed++
			e.Data = map[string]int{"n": committed}
			r.commit(1, e)
			faults := make(chan storetest.Fault, 3)
			for range cap(faults) {
				faults <- rapid.SampledFrom([]storetest.Fault{storetest.NoFault, storetest.FailBefore, storetest.LoseAnswer}).Draw(rt, "fault")
			}
			close(faults)
			faulty.Decide = func([]store.Write) storetest.Fault { return <-faults }
			receiver.Status.Store(rapid.SampledFrom([]int32{200, 302, 410, 500, 503}).Draw(rt, "status"))
			other := r.start(t.Context())
			r.after(time.Duration(rapid.IntRange(0, 30).Draw(rt, "seconds")) * time.Second)
			other.Wait()
		}
		faulty.Decide = nil
		receiver.Status.Store(http.StatusOK)
		r.after(time.Hour)
		idOf := map[any]string{}
		for _, e := range receiver.Events("")[before:] {
			if id, seen := idOf[e.Data["n"]]; seen && id != e.ID {
				rt.Fatalf("one event came as %s and %s", id, e.ID)
			}
			idOf[e.Data["n"]] = e.ID
		}
		if len(idOf) != committed || r.channels()[0].Waiting != 0 {
			rt.Fatalf("%d of %d events arrived: %+v", len(idOf), committed, r.channels())
		}
	})
}

func TestAQueueIsBoundedAndADownReceiverIsTriedSparingly(t *testing.T) {
	r := newRig(t, storetest.NewMemory())
	receiver, _ := r.webhook()
	receiver.Status.Store(http.StatusServiceUnavailable)
	r.commit(1100, event(notify.PaymentFailed))
	r.after(0)
	if got := r.channels()[0]; got.Waiting != 1000 || got.Dropped != 100 || len(receiver.Requests()) > 40 {
		t.Errorf("%d wait and %d were dropped, after %d requests", got.Waiting, got.Dropped, len(receiver.Requests()))
	}
	receiver.Status.Store(http.StatusOK)
	if r.after(time.Minute); len(receiver.Events("")) != 1000 {
		t.Errorf("%d arrived", len(receiver.Events("")))
	}
}

func TestBadWebhooksAreRefusedWithTheirCause(t *testing.T) {
	r := newRig(t, storetest.NewMemory())
	for url, cause := range map[string]string{
		"example.com/hook": "must be like", "ftp://example.com": "must be like", "http://example.com/hook": "TLS",
		"https://localhost/hook": "private", "https://[::1]/hook": "private", "https://example.com/" + strings.Repeat("a", 2000): "2000",
	} {
		if _, err := r.AddWebhook(t.Context(), r.actor, url, nil); !fault.Is(err, fault.InvalidArgument) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40s: %v", url, err)
		}
	}
	receiver, hook := r.webhook(notify.InvoicePaid)
	if _, err := r.AddWebhook(t.Context(), r.actor, receiver.URL, []string{"payment.sent"}); err == nil || !strings.Contains(err.Error(), "payment.succeeded") {
		t.Errorf("an unknown event: %v", err)
	}
	stale := account.Actor{AccountID: r.actor.AccountID}
	sub, _ := receiver.Subscribe()
	_, err := r.AddWebhook(t.Context(), stale, receiver.URL, nil)
	for _, err := range []error{err, r.AddDevice(t.Context(), stale, "", sub), r.Choose(t.Context(), stale, hook.ID, notify.Types)} {
		if !errors.Is(err, account.ErrStaleSignIn) {
			t.Errorf("with a stale sign-in: %v", err)
		}
	}
	if sub.P256dh = sub.Auth; !fault.Is(r.AddDevice(t.Context(), r.actor, "", sub), fault.InvalidArgument) {
		t.Error("a subscription with a bad key was taken")
	}
	for range 9 {
		_, err := r.AddWebhook(t.Context(), r.actor, " "+receiver.URL+"\n", nil)
		r.check(err)
	}
	if _, err := r.AddWebhook(t.Context(), r.actor, receiver.URL, nil); !fault.Is(err, fault.Conflict) {
		t.Errorf("an eleventh webhook: %v", err)
	}
}

func TestSecretsAreSealedAndSurviveRotation(t *testing.T) {
	r := newRig(t, storetest.NewMemory())
	receiver, hook := r.webhook()
	phone := r.device()
	pushKey, err := r.PushKey(t.Context())
	r.check(err)
	for _, item := range r.stored() {
		if bytes.Contains(item.Data, []byte(hook.Secret[6:])) || bytes.Contains(item.Data, []byte("/hook")) {
			t.Errorf("stored in the clear: %s", item.Data)
		}
	}

	rotated, from, err := r.Keys.Rotated()
	r.check(err)
	r.Keys, err = vault.Load(t.Context(), func(context.Context) ([]byte, error) { return rotated.Text(), nil }, func() time.Time { return from })
	r.check(errors.Join(err, r.Reseal(t.Context(), r.actor.AccountID), r.ResealPushKey(t.Context())))
	var retired int
	r.Keys, retired = r.Keys.Retired()

	r.commit(1, event(notify.ConnectionCreated))
	r.after(0)
	if retired != 1 || len(phone.Requests()) != 1 || len(receiver.Requests()) != 1 {
		t.Fatalf("%d keys retired, %d pushes, %d webhooks", retired, len(phone.Requests()), len(receiver.Requests()))
	}
	verifier, _ := standardwebhooks.NewWebhook(hook.Secret)
	r.check(verifier.Verify(receiver.Requests()[0].Body, receiver.Requests()[0].Header))
	if !strings.HasSuffix(phone.Requests()[0].Header.Get("Authorization"), "k="+pushKey) {
		t.Error("the push key has changed")
	}
}
