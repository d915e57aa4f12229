package payment

import (
	"context"
	"errors"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// order is what every way to pay comes down to.
type order struct {
	invoice  *bolt11.Invoice
	amount   msat.Amount
	payee    payee
	walletID string
	dryRun   bool
	// ticket, if set, is claimed in the same commit as the payment.
	ticket *ticket
	// approved is the frozen payment, when the owner has approved it.
	approved *payment
}

// attempt is one call's work on an order.
type attempt struct {
	engine *Engine
	order  order
	payer  access.Caller
	// draft is the payment that this call would store.
	draft  payment
	ledger *ledger
	reads  int

	// earlier, if set, is a payment that answers the order, so nothing is sent.
	earlier *payment
	// consulted are the other payments that the decision rests on.
	consulted map[string]*store.Record[payment]
	decision  decision
	// lookedBackAt is the failed attempt that the wallet was last asked about.
	lookedBackAt string
	// rechecked holds what their wallets said of the doubted payments, by ID.
	rechecked map[string]inquiry

	// exchange is the request, signed once however often the commit is tried.
	exchange     nwc.Exchange
	wallet       *nwc.Wallet
	sealedWallet []byte
	// code is the approval code to mail once the payment is frozen.
	code string
	// inDoubt means that a commit failed without saying whether it was applied.
	inDoubt bool
}

func (e *Engine) newAttempt(caller *access.Caller, o order, draft payment) *attempt {
	a := &attempt{
		engine: e, order: o, payer: *caller, draft: draft,
		consulted: map[string]*store.Record[payment]{}, rechecked: map[string]inquiry{},
	}
	if o.ticket != nil {
		a.rechecked = o.ticket.rechecked
	}
	return a
}

// spend is the only function that sends a payment.
func (e *Engine) spend(ctx context.Context, caller *access.Caller, o order) (Receipt, error) {
	a := e.newAttempt(caller, o, e.draft(caller, o))
	a.ledger = ledgerOf(&a.draft)
	defer func() {
		if a.exchange != nil {
			a.exchange.Close()
		}
	}()

	admitting, stopAdmitting := leaving(ctx, minTimeToStart, callTime)
	defer stopAdmitting()
	err := e.persist(admitting, caller.AccountID, briefly, func() error { return a.admit(admitting) })

	// From here on a caller that hangs up stops nothing.
	ctx, cancel := detached(ctx)
	defer cancel()
	switch {
	case err != nil:
		return a.refuse(ctx, err)
	case a.earlier != nil:
		return e.repeat(ctx, caller, a.earlier)
	case o.dryRun:
		return a.estimate(ctx)
	case a.ledger.payment.Value.Status == AwaitingApproval:
		a.mailFirstCode(ctx)
		return e.result(&a.ledger.payment.Value, a.budget())
	default:
		return e.result(a.deliver(ctx), a.budget())
	}
}

func (e *Engine) draft(caller *access.Caller, o order) payment {
	if o.approved != nil {
		return *o.approved
	}
	now := e.now()
	p := payment{
		ID: ids.New(idKind, now), CreatedAt: now,
		AccountID: caller.AccountID, ConnectionID: caller.ConnectionID, AppName: caller.Connection.Value.ClientName,
		WalletID: o.walletID, Invoice: o.invoice.Text, Hash: o.invoice.PaymentHash, Amount: o.amount,
		Payee: o.payee, Description: redact.Text(o.invoice.Description), DescriptionHash: o.invoice.DescriptionHash,
	}
	p.Payee.NodeKey = o.invoice.Payee
	p.Reserve, _ = reserveFor(o.invoice, o.amount)
	return p
}

// budget is the connection's, as of the ledger's last read or commit.
func (a *attempt) budget() *Budget {
	return a.ledger.connection.Value.budget(a.payer.Connection.Value.DailyLimitSats, a.engine.now())
}

// refuse answers an order that was not admitted, and so sent nothing.
func (a *attempt) refuse(ctx context.Context, err error) (Receipt, error) {
	if a.inDoubt {
		a.withdraw(ctx)
	}
	if _, explained := errors.AsType[*fault.Error](err); !explained {
		return Receipt{}, fault.New(fault.Internal,
			"Satchel could not record the payment in time, so it sent nothing. It is safe to try again.").Because(err)
	}
	if fault.Is(err, fault.BudgetExceeded) {
		return Receipt{Budget: a.budget()}, err
	}
	return Receipt{}, err
}

// withdraw undoes a commit that may have been applied, or may yet be. If it
// cannot, the payment ends up UNKNOWN, which is safe.
func (a *attempt) withdraw(ctx context.Context) {
	e, l := a.engine, a.ledger
	err := e.persist(ctx, a.draft.AccountID, briefly, func() error {
		if err := store.Load(ctx, e.Store, l.all()...); err != nil || a.committed() {
			return err
		}
		// A new version fails the commit, should it still be on its way.
		return store.Save(ctx, e.Store, l.connection.Put())
	})
	if err == nil && a.committed() {
		err = e.conclude(ctx, l, l.payment.Value.EventID, neverSent("Satchel could not confirm its own record in time"))
	}
	if err != nil {
		e.Log.ErrorContext(ctx, "payment in doubt was not withdrawn", "paymentId", a.draft.ID, "error", err)
	}
}

// repeat answers from a payment that an earlier call made.
func (e *Engine) repeat(ctx context.Context, caller *access.Caller, earlier *payment) (Receipt, error) {
	earlier = e.recheck(ctx, &caller.Account.Value, earlier)
	// The payment matters more than the budget beside it, which may be missing.
	budget, _ := e.Budget(ctx, caller)
	if earlier.ConnectionID != caller.ConnectionID {
		return foreignResult(earlier, budget)
	}
	receipt, err := e.result(earlier, budget)
	if earlier.Status == Succeeded {
		receipt.AlreadyPaid, receipt.Message = true, "This was already paid. Nothing more was sent."
	}
	return receipt, err
}
