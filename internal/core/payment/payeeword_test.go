package payment_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

type unreliablePayee struct {
	verifyingPayee
	trouble *string
}

func (p unreliablePayee) Verify(ctx context.Context, hash string) (lnurl.Verification, error) {
	switch *p.trouble {
	case "error":
		return lnurl.Verification{}, errors.New("429")
	case "slow":
		select {
		case <-time.After(5 * time.Second):
		case <-ctx.Done():
			return lnurl.Verification{}, ctx.Err()
		}
	}
	return p.verifyingPayee.Verify(ctx, hash)
}

// zeusSends are sends from a Zeus to a payee that answers LUD-21 unless trouble is set.
type zeusSends struct {
	t       *testing.T
	f       *paymenttest.Fixture
	z       *oneRecordZeus
	minted  *[]simnet.Invoice
	trouble string
}

func newZeusSends(t *testing.T, f *paymenttest.Fixture, expiry time.Duration) *zeusSends {
	r := &zeusSends{t: t, f: f, z: newOneRecordZeus(f, true), minted: invoicesLasting(f, expiry)}
	f.Engine.LNURL = unreliablePayee{verifyingPayee{f.Engine.LNURL, f}, &r.trouble}
	return r
}

func (r *zeusSends) send(key, repeatOf string) paymenttest.Answer {
	return r.f.Answer(r.f.Engine.Send(r.t.Context(), r.f.Agent(paymenttest.App),
		payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: key, Yes: true, Options: payment.Options{RepeatOf: repeatOf}}))
}

// falseFail has Zeus freeze a payment in flight as failed.
func (r *zeusSends) falseFail(key, repeatOf string) (id string, settle func()) {
	r.f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
	id = r.send(key, repeatOf).Is(ledger.Unknown).PaymentID
	hash := (*r.minted)[len(*r.minted)-1].PaymentHash
	time.Sleep(2 * time.Minute)
	r.z.freeze()
	statusOf(r.t, r.f, id).Is(ledger.Failed)
	return id, func() { r.f.Wallet.Resolve(hash) }
}

func TestThePayeesWordOutlastsItsSilence(t *testing.T) {
	for _, trouble := range []string{"error", "slow"} {
		t.Run(trouble, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newZeusSends(t, f, 10*time.Minute)
				_, settle := r.falseFail("key", "")
				settle()
				reconcileForMinutes(f, 20)
				f.Send().Is(fault.PossibleDuplicate)
				r.trouble = trouble
				f.Send().Is(fault.PossibleDuplicate)
				wantKeyPaidOnce(t, f, 0)
			})
		})
	}
}

func TestThePayeesWordOutlastsAFailedRecord(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newZeusSends(t, f, 10*time.Minute)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		id := f.Send().PaymentID
		time.Sleep(2 * time.Minute)
		r.z.silent.Store(true)
		r.z.freeze()
		f.Wallet.Resolve((*r.minted)[0].PaymentHash)
		statusOf(t, f, id).Is(ledger.Succeeded)
		r.z.silent.Store(false)
		reconcileForMinutes(f, 20)
		statusOf(t, f, id).Is(ledger.Failed)
		r.trouble = "error"
		f.Send().Is(fault.PossibleDuplicate)
		wantKeyPaidOnce(t, f, 0)
	})
}

func TestARepeatOfAFalseFailurePaysOnce(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newZeusSends(t, f, 10*time.Minute)
		first, settle := r.falseFail("key", "")
		settle()
		reconcileForMinutes(f, 20)
		_, settle = r.falseFail("key", first)
		settle()
		reconcileForMinutes(f, 20)
		r.send("key", first).Is(fault.PossibleDuplicate)
		if lost := f.Wallet.Spent().SatsUp(); lost > 200 {
			t.Errorf("two payments were wanted: lost %d, charged %d", lost, spentBy(f, paymenttest.App))
		}
	})
}

func TestARepeatThatFailedFalselyCanBeRepeated(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newZeusSends(t, f, 2*time.Minute)
		paid := r.send("one", "").Is(ledger.Succeeded).PaymentID
		failed, settle := r.falseFail("two", paid)
		settle()
		r.send("two", paid).Is(fault.PossibleDuplicate)
		r.send("two", failed).Is(ledger.Succeeded)
	})
}
