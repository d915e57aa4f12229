package payment

import (
	"context"
	"errors"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

// Options are the arguments that every way to pay shares.
type Options struct {
	// WalletID is empty for the caller's default wallet.
	WalletID string
	DryRun   bool
	// RepeatOf names a recent payment that this one is meant to repeat.
	RepeatOf string
	// Memo is the app's reason. It is stored, and plays no part in telling payments apart.
	Memo string
}

// Request is what every way to pay comes down to.
type Request struct {
	Options
	Invoice *bolt11.Invoice
	Amount  msat.Amount
	// Ordered is the fiat amount that Amount was converted from, if any.
	Ordered price.Money
	// Payee is where the invoice came from. Its NodeKey is taken from the invoice.
	Payee   ledger.Payee
	Comment string
	// Purchase marks a seller's challenge, which may be paid again and again.
	Purchase bool
	// Order is the idempotency key or purchase that this is an attempt of, if any.
	Order *Order
}

// Pay answers a request from the ledger if its order already has a payment, and
// otherwise makes one.
//
// It may return a Receipt and an error together: the FAILED payment, or one
// that has only a Budget. A payment that may still succeed is never an error.
func (e *Engine) Pay(ctx context.Context, caller *access.Caller, request Request) (Receipt, error) {
	if request.RepeatOf = cleanID(request.RepeatOf); request.RepeatOf != "" && !ids.Valid(ledger.IDKind, request.RepeatOf) {
		return Receipt{}, fault.New(fault.InvalidArgument, "repeatOf must be the paymentId of the payment to repeat. Nothing was sent.")
	}
	memo, err := wallet.CheckText("memo", request.Memo)
	if err != nil {
		return Receipt{}, nothingSent(err)
	}
	request.Memo = memo
	return e.pay(ctx, e.newAdmission(caller, request, e.draft(caller, request)))
}

// pay is the only function that sends a payment.
func (e *Engine) pay(ctx context.Context, a *admission) (Receipt, error) {
	defer a.close()
	e.Prices.Prefetch(a.draft.AccountID, a.payer.Account.Value.Currency)
	stopReaching := e.Reach(ctx, &a.payer, Options{WalletID: a.draft.WalletID, DryRun: a.request.DryRun})
	result, err := a.run(ctx)
	stopReaching()

	// From here on a caller that hangs up stops nothing.
	ctx, cancel := withoutHangUp(ctx)
	defer cancel()
	if a.commitUncertain && (err != nil || result.kind != admitted) {
		a.withdraw(ctx)
	}
	switch {
	case err != nil:
		return Receipt{}, notRecorded(err)
	case result.kind == refused && fault.Is(result.refusal, fault.BudgetExceeded):
		return Receipt{Budget: a.budget()}, result.refusal
	case result.kind == refused:
		return Receipt{}, result.refusal
	case result.kind == existing:
		return e.Repeat(ctx, &a.payer, result.payment)
	case a.request.DryRun:
		return a.estimate(ctx)
	case result.payment.Status == ledger.AwaitingApproval:
		e.mailFirstCode(ctx, &a.payer.Account.Value, result.payment, a.approvalCode)
		return e.result(result.payment, a.budget())
	default:
		return e.result(e.deliver(ctx, &a.payer.Account.Value, a.books, a.remote, a.prepared), a.budget())
	}
}

// Reach starts to prove the way open to the wallet that would pay, while the
// caller waits for the store or the payee. The payment reports what is wrong.
func (e *Engine) Reach(ctx context.Context, caller *access.Caller, options Options) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	chosen, err := caller.Wallet(options.WalletID)
	if err != nil || options.DryRun || !chosen.CanSend || caller.Account.Value.Paused || checkPayer(caller, e.now()) != nil {
		return stop
	}
	if remote, err := e.Wallets.Open(caller.AccountID, chosen); err == nil {
		remote.Reach(ctx)
	}
	return stop
}

// draft is the payment that a request would store.
func (e *Engine) draft(caller *access.Caller, r Request) ledger.Payment {
	now, conn := e.now(), &caller.Connection.Value
	p := ledger.Payment{
		ID: ids.New(ledger.IDKind, now), CreatedAt: now,
		AccountID: caller.AccountID, ConnectionID: caller.ConnectionID, AppName: conn.Name(),
		WalletID: r.WalletID, Purchase: r.Purchase, RepeatOf: r.RepeatOf, Memo: r.Memo,
		Invoice: r.Invoice.Text, Hash: r.Invoice.PaymentHash, Amount: r.Amount, Ordered: r.Ordered, Reserve: reserveFor(r.Invoice, r.Amount),
		Payee: r.Payee, Description: redact.Text(r.Invoice.Description), DescriptionHash: r.Invoice.DescriptionHash, Comment: r.Comment,
	}
	p.Payee.NodeKey, p.HintFee = r.Invoice.Payee, r.Invoice.DearestHintFee(r.Amount)
	if len(conn.InheritedAppIDs) > 0 {
		p.InheritedAppID = conn.InheritedAppIDs[0]
	}
	return p
}

// Repeat answers a caller from a payment that an earlier call made, checked again.
func (e *Engine) Repeat(ctx context.Context, caller *access.Caller, earlier *ledger.Payment) (Receipt, error) {
	earlier = e.recheck(ctx, &caller.Account.Value, earlier)
	// The payment matters more than the budget beside it, which may be missing.
	budget, _ := e.Budget(ctx, caller)
	if !isCallersApp(caller, earlier.AppID()) {
		return otherAppsResult(earlier, budget)
	}
	receipt, err := e.result(earlier, budget)
	if earlier.Charged() {
		receipt.AlreadyPaid, receipt.Message = true, "This was already paid. Nothing more was sent."
	}
	return receipt, err
}

func isCallersApp(caller *access.Caller, appID string) bool {
	return slices.Contains(caller.Connection.Value.AppIDs(), appID)
}

// notRecorded explains a failure of the store that came before anything was sent.
func notRecorded(err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained {
		return err
	}
	return fault.New(fault.Internal, "Satchel could not record the payment in time, so it sent nothing. It is safe to try again.").Because(err)
}

// nothingSent tells the caller that a wallet's or a payee's failure came before any payment.
func nothingSent(err error) error {
	explained := *fault.From(err)
	explained.Message += " Nothing was sent."
	return &explained
}
