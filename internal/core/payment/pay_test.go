package payment_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestAPaymentTakesThreeRoundTripsAfterAuthentication(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		counter := &storetest.Counter{Store: f.Store}
		f.Engine.Store = counter
		f.Wallet.SetFaults(simnet.Faults{Fee: 1500})
		invoice := f.Invoice(100)

		paid := f.Pay(invoice).Is(ledger.Succeeded)
		if trips := counter.Take(); trips != 3 {
			t.Errorf("%d round trips, want read, hold and outcome", trips)
		}
		want := ledger.Budget{LimitSats: 1000, SpentLast24hSats: 102, RemainingSats: 898}
		if *paid.Preimage != invoice.Preimage || *paid.FeesPaidSats != 2 || paid.AlreadyPaid || *paid.Budget != want {
			t.Errorf("got %+v with budget %+v", paid.Receipt, paid.Budget)
		}
	})
}

func TestARepeatIsAnsweredFromTheRecordEvenAfterExpiry(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		first := f.Pay(invoice).Is(ledger.Succeeded)
		time.Sleep(2 * time.Hour)

		again := f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: " LIGHTNING:" + strings.ToUpper(invoice.Text) + "\n"}).Is(ledger.Succeeded)
		if !again.AlreadyPaid || again.PaymentID != first.PaymentID || *again.Preimage != invoice.Preimage {
			t.Errorf("the same app got %+v", again.Receipt)
		}
		other := f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text}).Is(ledger.Succeeded)
		if !other.AlreadyPaid || other.PaymentID != "" || other.WalletID != "" || other.Preimage != nil || other.Budget.SpentLast24hSats != 0 {
			t.Errorf("another app got more than the status: %+v", other.Receipt)
		}
		f.Answer(f.Engine.Status(context.Background(), f.Agent(paymenttest.OtherApp), first.PaymentID)).Is(fault.NotFound)
		f.Pay(f.Mint(simnet.Order{Amount: 5000, Preimage: invoice.Preimage})).Is(fault.Conflict)
		f.WantRequests(1)
	})
}

func TestWhatCannotBePaidIsRefusedByCauseAndLeavesNothing(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		mainnet, err := simnet.New(simnet.Config{Chain: bolt11.Mainnet}).Mint(simnet.Order{Amount: 1000})
		f.OK(err)
		f.AddWallet("receive-only", simnet.Standard)
		f.EditAccount(func(a *account.Account) { a.Wallet("receive-only").CanSend = false })
		f.AddWallet("offline", simnet.Standard).SetFaults(simnet.Faults{Offline: true})
		good, open := f.Invoice(21).Text, f.Invoice(0).Text

		for request, code := range map[payment.InvoiceRequest]fault.Code{
			{Bolt11: good[:len(good)-3]}:                                       fault.InvalidInvoice,
			{Bolt11: mainnet.Text}:                                             fault.WrongNetwork,
			{Bolt11: good, AmountSats: 22}:                                     fault.InvalidArgument,
			{Bolt11: open}:                                                     fault.InvalidArgument,
			{Bolt11: open, AmountSats: -1}:                                     fault.InvalidArgument,
			{Bolt11: open, AmountSats: 1 << 62}:                                fault.InvalidArgument,
			{Bolt11: open, AmountSats: 21e14}:                                  fault.BudgetExceeded,
			{Bolt11: good, Options: payment.Options{WalletID: "nobody's"}}:     fault.WalletNotFound,
			{Bolt11: good, Options: payment.Options{WalletID: "receive-only"}}: fault.WalletCannotSend,
			{Bolt11: good, Options: payment.Options{WalletID: "offline"}}:      fault.WalletUnavailable,
			{Bolt11: f.Mint(simnet.Order{Amount: 1000, Age: time.Hour}).Text}:  fault.InvoiceExpired,
		} {
			f.PayAs(paymenttest.App, request).Is(code)
		}

		listing, err := f.Engine.List(context.Background(), f.Agent(paymenttest.App), payment.Filter{})
		if err != nil || len(listing.Payments) != 0 {
			t.Errorf("recorded %+v, %v", listing.Payments, err)
		}
		f.WantRequests(0)
		f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: open, AmountSats: 30}).Is(ledger.Succeeded)
		if spent := f.Wallet.Spent(); spent != 30_000 {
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
		"no route, with no state":   {simnet.LNbits, simnet.Faults{Outcome: simnet.NoRoute}, ledger.Unknown, 110},
		"refused up front":          {simnet.Standard, simnet.Faults{ErrorCode: nwc.CodeInsufficientBalance}, fault.InsufficientFunds, 0},
		"an error, and no record":   {simnet.Standard, simnet.Faults{ErrorCode: nwc.CodePaymentFailed}, ledger.Unknown, 110},
		"in flight, listed settled": {simnet.Coinos, simnet.Faults{Outcome: simnet.InFlightThenFailed}, ledger.Unknown, 110},
		"wrong preimage, but paid":  {simnet.Standard, simnet.Faults{WrongPreimage: true}, ledger.Succeeded, 100},
		"fee named only in a list":  {simnet.Coinos, simnet.Faults{Fee: 1000}, ledger.Succeeded, 101},
		"fee not known yet":         {simnet.Standard, simnet.Faults{Fee: 1000, NoFeeInReply: true, FeeKnownAfter: time.Hour}, ledger.Succeeded, 110},
		"fee above the reserve":     {simnet.Standard, simnet.Faults{Fee: 50_000}, ledger.Succeeded, 150},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
				f.AddWallet(name, c.kind).SetFaults(c.faults)
				f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: f.Invoice(100).Text, Options: payment.Options{WalletID: name}}).Is(c.outcome)
				f.WantSpent(c.spentSats)
			})
		})
	}
}

func TestARequestThatWasNeverWrittenFreesTheInvoice(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		f.Intercept = func(simulation.Request) error { return nwc.ErrNotSent }
		f.Stored(f.Pay(invoice).Is(fault.WalletUnavailable).PaymentID).Is(ledger.Failed)
		f.WantSpent(0)
		f.Intercept = nil
		f.Pay(invoice).Is(ledger.Succeeded)
	})
}

func TestAnUnclearCommitIsReadBackBeforeSending(t *testing.T) {
	for _, unclear := range []storetest.Fault{storetest.Conflict, storetest.FailBefore, storetest.LoseAnswer} {
		paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
			f.Store.Inject(unclear, unclear, unclear)
			f.Pay(f.Invoice(100)).Is(ledger.Succeeded)
			f.WantRequests(1)
			f.WantSpent(100)
		})
	}
}

func TestNothingIsSentWithoutARecord(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Store.Decide = func([]store.Write) storetest.Fault { return storetest.FailBefore }
		f.Pay(f.Invoice(100)).Is(fault.Internal)
		f.Store.Decide = func([]store.Write) storetest.Fault { return storetest.Conflict }
		f.Pay(f.Invoice(100)).Is(fault.Internal)
		f.WantRequests(0)
	})
}

func TestAnOutcomeThatCannotBeRecordedIsNeverAnError(t *testing.T) {
	for outcome, want := range map[simnet.Outcome]ledger.Status{simnet.Paid: ledger.Succeeded, simnet.NoRoute: ledger.Unknown} {
		paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
			f.Wallet.SetFaults(simnet.Faults{Outcome: outcome, Delay: time.Second})
			time.AfterFunc(time.Second/2, func() { f.Store.Down.Store(true) })
			id := f.Pay(f.Invoice(100)).Is(want).PaymentID
			f.Store.Down.Store(false)
			f.Stored(id).Is(ledger.Pending)
			if report := f.ReconcileAfter(time.Minute); report.Resolved != 1 {
				t.Errorf("the reconciler reports %+v", report)
			}
		})
	}
}

func TestTimeLeftDecidesWhetherAPaymentStarts(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		payWithin := func(limit time.Duration) paymenttest.Answer {
			ctx, cancel := context.WithTimeout(context.Background(), limit)
			defer cancel()
			a := f.Answer(f.Engine.PayInvoice(ctx, f.Agent(paymenttest.App), payment.InvoiceRequest{Bolt11: f.Invoice(10).Text}))
			if ctx.Err() != nil {
				t.Errorf("the answer came after the deadline of %s", limit)
			}
			return a
		}
		payWithin(4999 * time.Millisecond).Is(fault.Internal)
		f.WantRequests(0)
		f.Wallet.SetFaults(simnet.Faults{Silent: true})
		f.Stored(payWithin(6 * time.Second).Is(ledger.Unknown).PaymentID).Is(ledger.Unknown)
	})
}

func TestHangingUpCancelsNeitherTheWaitNorTheRecord(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Delay: 2 * time.Second})
		ctx, hangUp := context.WithCancel(context.Background())
		time.AfterFunc(time.Second, hangUp)
		paid := f.Answer(f.Engine.PayInvoice(ctx, f.Agent(paymenttest.App), payment.InvoiceRequest{Bolt11: f.Invoice(10).Text})).Is(ledger.Succeeded)
		f.Stored(paid.PaymentID).Is(ledger.Succeeded)
	})
}

func TestEvidenceOutlastsAnOutageOfTheStore(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeInsufficientBalance, Delay: time.Second})
		time.AfterFunc(time.Second/2, func() { f.Store.Down.Store(true) })
		time.AfterFunc(15*time.Second, func() { f.Store.Down.Store(false) })
		f.Pay(f.Invoice(100)).Is(fault.InsufficientFunds)
		f.WantSpent(0)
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
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Engine.Store = &tornRead{Store: f.Store}
		f.Pay(f.Invoice(100)).Is(ledger.Succeeded)
		f.WantRequests(1)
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
	for faults, want := range map[simnet.Faults]ledger.Status{{}: ledger.Succeeded, {Outcome: simnet.InFlightThenPaid}: ledger.Unknown} {
		paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
			f.Wallet.SetFaults(faults)
			invoice := f.Invoice(900)
			f.Pay(invoice).Is(want)
			f.Engine.Store = &staleClaim{Store: f.Store}
			f.Pay(invoice).Is(want)
		})
	}
}
