package payment

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// admit makes one try at getting an order into the ledger. Without an error,
// it has found an earlier payment that answers the order, or passed a dry run,
// or committed the payment as AWAITING_APPROVAL or as PENDING with its hold.
func (a *attempt) admit(ctx context.Context) error {
	if err := a.read(ctx); err != nil {
		return err
	}
	if a.committed() {
		return nil
	}
	if err := a.findEarlier(ctx); err != nil || a.earlier != nil {
		return err
	}
	if err := a.recheckDoubts(ctx); err != nil {
		return err
	}
	if refusal := cmp.Or(a.checkSameAsDoubted(), a.decide(a.engine.now())); refusal != nil {
		return cmp.Or(a.confirmClaims(ctx), refusal)
	}
	if a.order.dryRun {
		return nil
	}
	if a.decision.needsApproval && a.order.approved == nil {
		now := a.engine.now()
		return a.commit(ctx, a.frozen(ctx, now), now)
	}

	if err := a.prepare(ctx); err != nil {
		return err
	}
	// Reaching the wallet takes time, in which things expire.
	now := a.engine.now()
	if err := a.decide(now); err != nil {
		return err
	}
	started := a.draft
	started.Status, started.EventID, started.StartedAt = Pending, a.exchange.EventID(), now
	started.CheckAt = now.Add(max(a.engine.longestCall(), a.engine.ReconcileEvery))
	return a.commit(ctx, started, now)
}

// read loads all that the decision rests on. The first time, authentication has
// just read the payer, and a new payment has no records of its own.
func (a *attempt) read(ctx context.Context) error {
	records := a.ledger.shared()
	if a.reads++; a.reads > 1 || a.order.approved != nil {
		records = append(a.ledger.all(), &a.payer.Account, &a.payer.Connection)
	}
	if a.order.ticket != nil {
		records = append(records, a.order.ticket.record)
	}
	a.earlier = nil
	clear(a.consulted)
	err := store.Load(ctx, a.engine.Store, records...)
	a.ledger.current = err == nil
	return err
}

// confirmClaims comes before a refusal, which no commit checks. A read is not a
// snapshot, so the budget may have shown a twin of this very order whose claim
// was missed, and then that payment is the answer.
func (a *attempt) confirmClaims(ctx context.Context) error {
	claims := []*store.Record[claim]{a.ledger.hash}
	if a.order.ticket != nil {
		claims = append(claims, a.order.ticket.record)
	}
	keys := make([]store.Key, len(claims))
	for i, read := range claims {
		keys[i] = read.Key
	}
	items, err := a.engine.Store.Get(ctx, keys...)
	for i := range items {
		if err == nil && items[i].Version != claims[i].Version {
			return store.ErrConflict
		}
	}
	return err
}

// committed reports whether the payment as read is this call's own work, from
// a commit whose answer was lost.
func (a *attempt) committed() bool {
	stored := &a.ledger.payment.Value
	if stored.Status == AwaitingApproval {
		return a.order.approved == nil
	}
	return stored.Status.InFlight() && a.exchange != nil && stored.EventID == a.exchange.EventID()
}

func (a *attempt) decide(now time.Time) (err error) {
	if a.order.approved != nil && a.draft.lapsed(now) {
		return errLapsed
	}
	a.decision, err = decide(&a.payer, a.ledger, &a.draft, a.order.invoice, now)
	if err == nil {
		a.draft.WalletID = a.decision.wallet.ID // A change of default must not move a signed request.
	}
	return err
}

// prepare proves the way to the wallet open and signs the request, once.
func (a *attempt) prepare(ctx context.Context) (err error) {
	e, wallet := a.engine, a.decision.wallet
	if a.wallet == nil {
		if a.wallet, err = e.Wallets.Open(a.draft.AccountID, wallet); err != nil {
			return fault.From(err)
		}
		a.sealedWallet = wallet.Sealed
	}
	if !bytes.Equal(a.sealedWallet, wallet.Sealed) {
		return fault.New(fault.WalletUnavailable, "The wallet's connection was changed just now. Nothing was sent.")
	}
	// Another call may have tried the hash, and failed, since this one signed.
	if a.draft.Previous != a.lookedBackAt {
		if err := a.lookBack(ctx); err != nil {
			return err
		}
	}
	if a.exchange != nil {
		return nil
	}
	var chosen msat.Amount
	if a.order.invoice.Amount == 0 {
		chosen = a.draft.Amount
	}
	exchange, err := a.wallet.PreparePayment(ctx, a.draft.Invoice, chosen, e.now().Add(requestLifetime))
	if err != nil {
		return nothingSent(err)
	}
	a.exchange = exchange
	return nil
}

// commit stores the payment if no record that the decision read has changed.
func (a *attempt) commit(ctx context.Context, p payment, now time.Time) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	changes := append(a.ledger.move(p, now), a.payer.Account.Unchanged(), a.payer.Connection.Unchanged())
	for _, record := range a.consulted {
		changes = append(changes, record.Unchanged())
	}
	if a.order.ticket != nil {
		changes = append(changes, a.claimTicket(&p))
	}
	err := store.Save(ctx, a.engine.Store, changes...)
	a.ledger.current = err == nil
	a.inDoubt = a.inDoubt || err != nil && !errors.Is(err, store.ErrConflict)
	return err
}

// nothingSent tells the caller that a wallet's failure came before any payment.
func nothingSent(err error) error {
	explained := *fault.From(err)
	explained.Message += " Nothing was sent."
	return &explained
}
