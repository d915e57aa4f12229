package payment

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// requireOwner backs up the transports' authorization, since a slip here would
// let an agent approve its own payments.
func requireOwner(caller *access.Caller) error {
	if caller.Via != access.Cookie {
		return fault.New(fault.Forbidden, "Only the owner can do this, in the web app.")
	}
	return nil
}

func (e *Engine) loadForOwner(ctx context.Context, caller *access.Caller, paymentID string) (*ledger.Payment, error) {
	if err := requireOwner(caller); err != nil {
		return nil, err
	}
	return ledger.Load(ctx, e.Store, caller.AccountID, paymentID)
}

// Details returns one of the account's payments, rechecked.
func (e *Engine) Details(ctx context.Context, caller *access.Caller, paymentID string) (Entry, error) {
	p, err := e.loadForOwner(ctx, caller, paymentID)
	if err != nil {
		return Entry{}, err
	}
	apps, err := connection.LoadApps(ctx, e.Store, caller.AccountID)
	if err != nil {
		return Entry{}, err
	}
	return e.entry(caller, e.recheck(ctx, &caller.Account.Value, p)).named(apps), nil
}

// Resolve takes the owner's word on an UNKNOWN payment, or in place of their
// earlier word. Declaring it failed frees its hold and lets the invoice be paid
// again, so that needs a fresh sign-in. The wallet is asked first, and an
// outcome in its records wins.
func (e *Engine) Resolve(ctx context.Context, caller *access.Caller, paymentID string, paid bool) (Entry, error) {
	p, err := e.loadForOwner(ctx, caller, paymentID)
	if err != nil {
		return Entry{}, err
	}
	word := ledger.Finding{Basis: ledger.OwnerSaysPaid}
	if !paid {
		if err := caller.RequireFresh(); err != nil {
			return Entry{}, err
		}
		word = ledger.Finding{Basis: ledger.OwnerSaysFailed, Code: fault.PaymentFailed, Reason: "The owner declared it failed"}
	}

	p, report := e.recheckWithReport(ctx, &caller.Account.Value, p)
	if p.Status == ledger.Unknown || p.Basis.ByOwner() {
		// Against a wallet that is silent or removed, the owner's word stands.
		pending, w := len(inState(report.Records, wallet.Pending)) > 0, caller.Account.Value.Wallet(p.WalletID)
		if pending || report.Answered || report.Silent || w == nil || w.Removed() {
			word.WalletPending = &pending
		}
		books := ledger.BooksOf(&caller.Account.Value, p)
		if err := e.recordFinding(ctx, books, p.RequestID, word); err != nil {
			return Entry{}, err
		}
		p = &books.Payment.Value
	}
	if p.Status != word.Basis.Status() {
		return Entry{}, fault.New(fault.Conflict,
			"This payment is %s. Only an UNKNOWN one, or one that was settled by hand, can be settled by hand.", p.Status).
			Plainly("This payment’s outcome is no longer unknown, so your answer was not recorded.")
	}
	return e.entry(caller, p), nil
}
