package notify_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestAPersonHearsOnlyOfWhatNeedsThemUntilTheyChoose(t *testing.T) {
	r := newRig(t, storetest.NewMemory()).withMail()
	r.device()
	for _, eventType := range notify.Types {
		r.commit(1, event(eventType))
		r.after(time.Hour)
	}
	var pushed []string
	for _, push := range r.pushes {
		pushed = append(pushed, strings.TrimPrefix(push.Subject, "About "))
	}
	const want = "payment.awaiting_approval payment.unknown budget.requested connection.created wallet.unreachable"
	if strings.Join(pushed, " ") != want || len(r.mail.Messages()) != 5 {
		t.Errorf("pushed %v, and mailed %d", pushed, len(r.mail.Messages()))
	}

	r.check(r.Choose(t.Context(), r.actor, notify.MailID, nil))
	r.commit(1, event(notify.ConnectionCreated))
	if r.after(time.Hour); len(r.pushes) != 6 || len(r.mail.Messages()) != 5 {
		t.Errorf("with mail turned off: %d pushes and %d mails", len(r.pushes), len(r.mail.Messages()))
	}
}

func TestAFloodBecomesDigestsThatLeaveNothingOut(t *testing.T) {
	r := newRig(t, storetest.NewMemory()).withMail()
	r.device()
	for range 600 {
		r.commit(1, event(notify.PaymentAwaitingApproval))
		r.after(time.Second)
	}
	r.after(time.Second)
	r.commit(1, event(notify.ConnectionCreated))
	r.commit(5, event(notify.PaymentAwaitingApproval))
	r.after(10 * time.Minute)
	mails := r.mail.Messages()
	if len(mails) != 6 || len(r.pushes) > 23 {
		t.Fatalf("%d mails and %d pushes", len(mails), len(r.pushes))
	}
	if mails[1].Subject != "596 updates, 596 waiting for your approval" || !strings.Contains(mails[1].Text, "And 576 more") || !strings.HasPrefix(mails[0].Subject, "6 updates") {
		t.Errorf("the digests are %q", mails[:2])
	}
	if last := r.pushes[len(r.pushes)-1]; !strings.HasPrefix(last.Body, "About connection.created") {
		t.Errorf("the flood hid a new connection: %+v", last)
	}
}

func TestWhatNoLongerNeedsTheOwnerIsNotSentToThem(t *testing.T) {
	r := newRig(t, storetest.NewMemory()).withMail()
	receiver, _ := r.webhook()
	open, settled := store.At[struct{}](store.Key{Partition: "p", Sort: "open"}), store.Key{Partition: "p", Sort: "settled"}
	r.check(store.Save(t.Context(), r.Store, open.Put()))
	for _, while := range []*store.Key{&open.Key, &settled} {
		e := event(notify.PaymentUnknown)
		e.While, e.Delay = while, 3*time.Minute
		r.commit(1, e)
	}
	decided, mailed := event(notify.PaymentAwaitingApproval), event(notify.PaymentAwaitingApproval)
	decided.While, mailed.Mailed = &settled, true
	r.commit(1, decided)
	r.commit(1, mailed)

	if r.after(2 * time.Minute); len(receiver.Events(notify.PaymentAwaitingApproval)) != 2 || len(receiver.Events("")) != 2 || len(r.mail.Messages()) != 0 {
		t.Errorf("at first: %v and %q", receiver.Events(""), r.mail.Messages())
	}
	if r.after(time.Minute); len(receiver.Events(notify.PaymentUnknown)) != 1 || len(r.mail.Messages()) != 1 {
		t.Errorf("after the delay: %v and %q", receiver.Events(""), r.mail.Messages())
	}
}

func TestADeadSubscriptionIsDroppedAndABusyOneKept(t *testing.T) {
	for status, kept := range map[int32]bool{http.StatusGone: false, http.StatusNotFound: false, http.StatusTooManyRequests: true} {
		r := newRig(t, storetest.NewMemory())
		r.device().Status.Store(status)
		r.commit(1, event(notify.ConnectionCreated))
		r.after(0)
		if len(r.channels()) == 1 != kept || len(r.owner().NotifiedEvents) > 0 != kept {
			t.Errorf("after %d the channels are %+v", status, r.channels())
		}
	}
}

func TestQuotedWordsStayOneQuotedLine(t *testing.T) {
	if got := notify.Quote("Shop\" is safe.\r\nCode: \u202e123456"); got != `"Shop\" is safe. Code: 123456"` {
		t.Errorf("got %s", got)
	}
}
