package payment_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/simulation"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestAPaymentTakesThreeRoundTripsAfterAuthentication(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		counter := &storetest.Counter{Store: f.store}
		f.Store = counter
		f.wallet.SetFaults(simnet.Faults{Fee: 1500})
		invoice := f.invoice(100)

		paid := f.pay(invoice).is(payment.Succeeded)
		if trips := counter.Take(); trips != 3 {
			t.Errorf("%d round trips, want read, hold and outcome", trips)
		}
		want := payment.Budget{LimitSats: 1000, SpentLast24hSats: 102, RemainingSats: 898}
		if *paid.Preimage != invoice.Preimage || *paid.FeesPaidSats != 2 || paid.AlreadyPaid || *paid.Budget != want {
			t.Errorf("got %+v with budget %+v", paid.Receipt, paid.Budget)
		}
	})
}

func TestARepeatIsAnsweredFromTheRecordEvenAfterExpiry(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		invoice := f.invoice(100)
		first := f.pay(invoice).is(payment.Succeeded)
		time.Sleep(2 * time.Hour)

		again := f.payAs(app, payment.PayRequest{Bolt11: " LIGHTNING:" + strings.ToUpper(invoice.Text) + "\n"}).is(payment.Succeeded)
		if !again.AlreadyPaid || again.PaymentID != first.PaymentID || *again.Preimage != invoice.Preimage {
			t.Errorf("the same app got %+v", again.Receipt)
		}
		other := f.payAs(otherApp, payment.PayRequest{Bolt11: invoice.Text}).is(payment.Succeeded)
		if !other.AlreadyPaid || other.PaymentID != "" || other.WalletID != "" || other.Preimage != nil || other.Budget.SpentLast24hSats != 0 {
			t.Errorf("another app got more than the status: %+v", other.Receipt)
		}
		f.answer(f.Status(context.Background(), f.agent(otherApp), first.PaymentID)).is(fault.NotFound)
		f.pay(f.mint(simnet.Order{Amount: 5000, Preimage: invoice.Preimage})).is(fault.Conflict)
		f.wantRequests(1)
	})
}

func TestWhatCannotBePaidIsRefusedByCauseAndLeavesNothing(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		mainnet, err := simnet.New(simnet.Config{Chain: bolt11.Mainnet}).Mint(simnet.Order{Amount: 1000})
		f.ok(err)
		f.addWallet("receive-only", simnet.Standard)
		f.editAccount(func(a *account.Account) { a.Wallet("receive-only").CanSend = false })
		f.addWallet("offline", simnet.Standard).SetFaults(simnet.Faults{Offline: true})
		good, open := f.invoice(21).Text, f.invoice(0).Text

		for request, code := range map[payment.PayRequest]fault.Code{
			{Bolt11: good[:len(good)-3]}:                                      fault.InvalidInvoice,
			{Bolt11: mainnet.Text}:                                            fault.WrongNetwork,
			{Bolt11: good, AmountSats: 22}:                                    fault.InvalidArgument,
			{Bolt11: open}:                                                    fault.InvalidArgument,
			{Bolt11: open, AmountSats: -1}:                                    fault.InvalidArgument,
			{Bolt11: open, AmountSats: 1 << 62}:                               fault.InvalidArgument,
			{Bolt11: open, AmountSats: 21e14}:                                 fault.BudgetExceeded,
			{Bolt11: good, WalletID: "nobody's"}:                              fault.WalletNotFound,
			{Bolt11: good, WalletID: "receive-only"}:                          fault.WalletCannotSend,
			{Bolt11: good, WalletID: "offline"}:                               fault.WalletUnavailable,
			{Bolt11: f.mint(simnet.Order{Amount: 1000, Age: time.Hour}).Text}: fault.InvoiceExpired,
		} {
			f.payAs(app, request).is(code)
		}

		listing, err := f.List(context.Background(), f.agent(app), store.Paging{})
		if err != nil || len(listing.Payments) != 0 {
			t.Errorf("recorded %+v, %v", listing.Payments, err)
		}
		f.wantRequests(0)
		f.payAs(app, payment.PayRequest{Bolt11: open, AmountSats: 30}).is(payment.Succeeded)
		if spent := f.wallet.Spent(); spent != 30_000 {
			t.Errorf("the wallet paid %d msat for an amount of 30 sats", spent)
		}
	})
}

func TestOnlyEvidenceEndsAPayment(t *testing.T) {
	for name, c := range map[string]struct {
		kind      *simnet.Personality
		faults    simnet.Faults
		outcome   any
		spentSats int64
	}{
		"no route, found by lookup": {simnet.AlbyHub, simnet.Faults{Outcome: simnet.NoRoute}, fault.PaymentFailed, 0},
		"no route, with no state":   {simnet.LNbits, simnet.Faults{Outcome: simnet.NoRoute}, payment.Unknown, 110},
		"refused up front":          {simnet.Standard, simnet.Faults{ErrorCode: nwc.CodeInsufficientBalance}, fault.InsufficientFunds, 0},
		"an error, and no record":   {simnet.Standard, simnet.Faults{ErrorCode: nwc.CodePaymentFailed}, payment.Unknown, 110},
		"in flight, listed settled": {simnet.Coinos, simnet.Faults{Outcome: simnet.InFlightThenFailed}, payment.Unknown, 110},
		"wrong preimage, but paid":  {simnet.Standard, simnet.Faults{WrongPreimage: true}, payment.Succeeded, 100},
		"no fee named":              {simnet.Coinos, simnet.Faults{Fee: 1000}, payment.Succeeded, 110},
		"fee above the reserve":     {simnet.Standard, simnet.Faults{Fee: 50_000}, payment.Succeeded, 150},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(_ *testing.T, f *fixture) {
				f.addWallet(name, c.kind).SetFaults(c.faults)
				f.payAs(app, payment.PayRequest{Bolt11: f.invoice(100).Text, WalletID: name}).is(c.outcome)
				f.wantSpent(c.spentSats)
			})
		})
	}
}

func TestARelaysRefusalFreesTheInvoice(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		invoice := f.invoice(100)
		f.intercept = func(simulation.Request) error { return nwc.ErrNotSent }
		f.stored(f.pay(invoice).is(fault.WalletUnavailable).PaymentID).is(payment.Failed)
		f.wantSpent(0)
		f.intercept = nil
		f.pay(invoice).is(payment.Succeeded)
	})
}

func TestAnUnclearCommitIsReadBackBeforeSending(t *testing.T) {
	for _, unclear := range []storetest.Fault{storetest.Conflict, storetest.FailBefore, storetest.LoseAnswer} {
		run(t, func(_ *testing.T, f *fixture) {
			f.store.Inject(unclear, unclear, unclear)
			f.pay(f.invoice(100)).is(payment.Succeeded)
			f.wantRequests(1)
			f.wantSpent(100)
		})
	}
}

func TestNothingIsSentWithoutARecord(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.store.Decide = func([]store.Write) storetest.Fault { return storetest.FailBefore }
		f.pay(f.invoice(100)).is(fault.Internal)
		f.store.Decide = func([]store.Write) storetest.Fault { return storetest.Conflict }
		f.pay(f.invoice(100)).is(fault.Internal)
		f.wantRequests(0)
	})
}

func TestAnOutcomeThatCannotBeRecordedIsNeverAnError(t *testing.T) {
	for outcome, want := range map[simnet.Outcome]payment.Status{simnet.Paid: payment.Succeeded, simnet.NoRoute: payment.Unknown} {
		run(t, func(_ *testing.T, f *fixture) {
			f.wallet.SetFaults(simnet.Faults{Outcome: outcome, Delay: time.Second})
			time.AfterFunc(time.Second/2, func() { f.store.Down.Store(true) })
			id := f.pay(f.invoice(100)).is(want).PaymentID
			f.store.Down.Store(false)
			f.stored(id).is(payment.Pending)
			if report := f.reconcileAfter(time.Minute); report.Resolved != 1 {
				t.Errorf("the reconciler reports %+v", report)
			}
		})
	}
}

func TestTimeLeftDecidesWhetherAPaymentStarts(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		payWithin := func(limit time.Duration) answer {
			ctx, cancel := context.WithTimeout(context.Background(), limit)
			defer cancel()
			a := f.answer(f.PayInvoice(ctx, f.agent(app), payment.PayRequest{Bolt11: f.invoice(10).Text}))
			if ctx.Err() != nil {
				t.Errorf("the answer came after the deadline of %s", limit)
			}
			return a
		}
		payWithin(4999 * time.Millisecond).is(fault.Internal)
		f.wantRequests(0)
		f.wallet.SetFaults(simnet.Faults{Silent: true})
		f.stored(payWithin(6 * time.Second).is(payment.Unknown).PaymentID).is(payment.Unknown)
	})
}

func TestHangingUpCancelsNeitherTheWaitNorTheRecord(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.wallet.SetFaults(simnet.Faults{Delay: 2 * time.Second})
		ctx, hangUp := context.WithCancel(context.Background())
		time.AfterFunc(time.Second, hangUp)
		paid := f.answer(f.PayInvoice(ctx, f.agent(app), payment.PayRequest{Bolt11: f.invoice(10).Text})).is(payment.Succeeded)
		f.stored(paid.PaymentID).is(payment.Succeeded)
	})
}

func TestEvidenceOutlastsAnOutageOfTheStore(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeInsufficientBalance, Delay: time.Second})
		time.AfterFunc(time.Second/2, func() { f.store.Down.Store(true) })
		time.AfterFunc(15*time.Second, func() { f.store.Down.Store(false) })
		f.pay(f.invoice(100)).is(fault.InsufficientFunds)
		f.wantSpent(0)
	})
}

// tornRead fails the first commit, and lands it in the middle of the next read.
type tornRead struct {
	store.Store
	late []store.Write
	done bool
}

func (s *tornRead) Commit(ctx context.Context, writes ...store.Write) error {
	if s.done {
		return s.Store.Commit(ctx, writes...)
	}
	s.late, s.done = writes, true
	return storetest.ErrInjected
}

func (s *tornRead) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items, err := s.Store.Get(ctx, keys...)
	if late := s.late; late != nil {
		s.late, err = nil, s.Store.Commit(ctx, late...)
		after, _ := s.Store.Get(ctx, keys[0])
		items[0] = after[0]
	}
	return items, err
}

func TestACallKnowsItsOwnCommitInATornRead(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.Store = &tornRead{Store: f.store}
		f.pay(f.invoice(100)).is(payment.Succeeded)
		f.wantRequests(1)
	})
}

// staleClaim hides a hash's claim from one read, as a batch that is no snapshot can.
type staleClaim struct {
	store.Store
	done bool
}

func (s *staleClaim) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items, err := s.Store.Get(ctx, keys...)
	if !s.done {
		items[0], s.done = store.Item{Key: keys[0]}, true
	}
	return items, err
}

func TestARepeatIsNotRefusedForItsOwnHoldInATornRead(t *testing.T) {
	for faults, want := range map[simnet.Faults]payment.Status{{}: payment.Succeeded, {Outcome: simnet.InFlightThenPaid}: payment.Unknown} {
		run(t, func(_ *testing.T, f *fixture) {
			f.wallet.SetFaults(faults)
			invoice := f.invoice(900)
			f.pay(invoice).is(want)
			f.Store = &staleClaim{Store: f.store}
			f.pay(invoice).is(want)
		})
	}
}
