package payment

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// maxOrderInvoices bounds the failed invoices that one order keeps. Older ones
// are still watched and charged, but are no longer checked before a retry. A key's own comes back if it paid.
const maxOrderInvoices = 8

// Order is one call's view of an app's own order: an idempotency key or a
// purchase. It makes calls that come with different invoices one payment.
type Order struct {
	// Arguments is a digest of what must be the same whenever the order comes again.
	Arguments string
	// inFiat means that Arguments leave the sats open, so the first attempt fixes them.
	inFiat bool
	// oneInvoice means that Arguments name the invoice, so the order can never pay another.
	oneInvoice bool
	// SealChallenge, if set, gives what the record at that key keeps for a new attempt.
	SealChallenge func(at store.Key) []byte
	// UsedUp is a payment that succeeded, but no longer answers the order. Nor
	// then does any other success that Find saw.
	UsedUp *ledger.Payment
	// SealOwed, if set, gives the challenge of UsedUp, which was not delivered. It
	// answers the order again if the new attempt fails.
	SealOwed func(at store.Key) []byte

	// Find and Pay set Record, and Challenge if a payment answers the order. It
	// is what SealChallenge gave for the order's own attempt at that payment's
	// invoice, and nil if the invoice was paid for something else.
	Record    *store.Record[ledger.Order]
	Challenge []byte
	// Spare are the order's own successes beside the one that answers it, as a false failure can leave.
	Spare []*ledger.Payment

	appIDs []string
	name   string
	target *target
	// succeeded are the IDs of the attempts whose invoices are paid, as last read. found are those that Find saw.
	succeeded, found []string
	// records has one place for each of the connection's app IDs.
	records []*store.Record[ledger.Order]
	// only, if set, is the one of them that the order is. The others must stay as Find saw them.
	only *store.Record[ledger.Order]
	// payees has the Payees of all its records.
	payees map[string]ledger.Payee
	// repeats means that the call has a RepeatOf.
	repeats bool
	// anyArguments is for an approval, whose payment is in the order already.
	anyArguments bool
	// failed are the order's own attempts that were sent and are FAILED.
	failed []*ledger.Payment
	// tried also has a key's that were not sent, whose invoices the owner can see and hand on.
	tried []*ledger.Payment
	// failedAtInvoices are the sent failures at their hashes, whoever made them.
	failedAtInvoices []*ledger.Payment
	checks           checks
	// waitsFor is a failure of the same send, by an invoice that this order does not retry.
	waitsFor *ledger.Payment
	// othersFailed are the IDs of the failed attempts of other orders for the same thing.
	othersFailed []string
	// foundVersions are those of records, and sends are a send's indexes, as they were when its invoice was chosen.
	foundVersions []store.Version
	sends         []ledger.SendIndex
}

// NewOrder names one of the caller's orders. The parts of name are strings and numbers.
func NewOrder(caller *access.Caller, kind string, name ...any) *Order {
	return OrderNamed(caller, kind, ledger.Digest(name...))
}

// OrderNamed is NewOrder for the ledger.Digest of a name.
func OrderNamed(caller *access.Caller, kind, name string) *Order {
	o := &Order{appIDs: caller.Connection.Value.AppIDs(), name: name, checks: checks{}}
	for _, appID := range o.appIDs {
		o.records = append(o.records, ledger.AppOrderAt(caller.AccountID, kind, appID, name))
	}
	return o
}

func (o *Order) loadables() (records []store.Loadable) {
	for _, record := range o.records {
		records = append(records, record)
	}
	if o.redirected() {
		records = append(records, o.target.order.loadables()...)
	}
	return records
}

// Find returns an order's standing, with only its own attempts as Failed, once
// the wallets have been asked about them. It saves a repeat from fetching an
// invoice, which may fail; only Pay's commit makes sure that an order is paid
// once. Beside an Answer, Failed are only the attempts that were to repeat it.
// Any others are read in the same round trip as the order.
func (e *Engine) Find(ctx context.Context, caller *access.Caller, o *Order, others ...store.Loadable) (Standing, error) {
	for {
		if err := store.Load(ctx, e.Store, append(o.loadables(), others...)...); err != nil {
			return Standing{}, err
		}
		if err := o.checkArguments(); err != nil {
			return Standing{}, err
		}
		o.foundVersions = o.versions()
		standing, err := e.orderStanding(ctx, o, &ledger.Payment{AccountID: caller.AccountID})
		if err != nil {
			return Standing{}, err
		}
		owedID := o.Record.Value.Owed
		if o.found = slices.Concat(o.succeeded, []string{owedID}); standing.Answer != nil && standing.Answer.ID == owedID {
			return Standing{Answer: standing.Answer, Failed: o.failed}, nil
		} else if standing.Answer != nil {
			return Standing{Answer: standing.Answer}, nil
		}
		if asked, err := e.checkFailures(ctx, &caller.Account.Value, o.checks, standing.Failed); err != nil || !asked {
			return Standing{Failed: o.failed}, err
		}
	}
}

// matching lists the order's records that exist with its Arguments.
func (o *Order) matching() []*store.Record[ledger.Order] {
	return slices.DeleteFunc(slices.Clone(o.records), func(r *store.Record[ledger.Order]) bool {
		return !r.Exists() || o.hasOtherArguments(r) || o.only != nil && r != o.only
	})
}

func (o *Order) hasOtherArguments(r *store.Record[ledger.Order]) bool {
	return r.Exists() && r.Value.Arguments != o.Arguments && !o.anyArguments
}

func (o *Order) recordToWrite() *store.Record[ledger.Order] {
	return append(o.matching(), cmp.Or(o.only, o.records[0]))[0]
}

// checkArguments refuses an order that exists only with other arguments.
func (o *Order) checkArguments() error {
	if len(o.matching()) > 0 {
		return nil
	}
	return o.checkNoOtherArguments()
}

// checkNoOtherArguments also refuses one that exists with both, as it can once a connection has replaced several.
func (o *Order) checkNoOtherArguments() error {
	used := slices.IndexFunc(o.records, o.hasOtherArguments)
	if used < 0 {
		return nil
	}
	stored := &o.records[used].Value
	usedFor := "payment " + stored.Attempts[len(stored.Attempts)-1]
	if _, madeElsewhere := stored.Payees[stored.Attempts[len(stored.Attempts)-1]]; madeElsewhere {
		usedFor = "an earlier payment"
	}
	return fault.New(fault.IdempotencyConflict,
		"This idempotencyKey was used for %s, with other arguments. Nothing was sent. "+
			"Repeat those arguments to get that payment, or use a new key for a different one.", usedFor)
}

// orderStanding reads the attempts of a loaded order other than own. An invoice
// that failed may since have been tried by another way, so those attempts count too.
func (e *Engine) orderStanding(ctx context.Context, o *Order, own *ledger.Payment) (Standing, error) {
	records := o.matching()
	o.Record, o.Challenge, o.payees = o.recordToWrite(), nil, map[string]ledger.Payee{}
	for _, record := range records {
		maps.Copy(o.payees, record.Value.Payees)
	}
	attempts, err := ledger.OtherAttempts(ctx, e.Store, own, records...)
	if err != nil {
		return Standing{}, err
	}
	attempts = slices.DeleteFunc(attempts, o.isUsedUp)
	standing := standingOf(attempts)
	succeeded := slices.DeleteFunc(slices.Clone(attempts), func(p *ledger.Payment) bool { return p.Status != ledger.Succeeded })
	o.succeeded = idsOf(succeeded)
	o.Spare = slices.DeleteFunc(succeeded, func(p *ledger.Payment) bool { return p.Hash == standing.Answer.Hash })
	o.tried = slices.DeleteFunc(slices.Clone(attempts), func(p *ledger.Payment) bool { return p.Purchase && !p.Sent() })
	// lost are attempts whose invoices another app has paid, for which a buyer gets nothing.
	var lost []*ledger.Payment
	if o.failed = standing.Failed; standing.Answer == nil && len(o.tried) > 0 {
		atInvoices, err := e.attemptsAt(ctx, own, o.tried)
		if err != nil {
			return Standing{}, err
		}
		standing = standingOf(atInvoices)
		o.failedAtInvoices = standing.Failed
		if standing.Answer != nil && o.paidByOtherApp(standing.Answer) {
			lost = atHashesOf(o.tried, slices.DeleteFunc(atInvoices, func(p *ledger.Payment) bool { return !o.paidByOtherApp(p) })...)
		}
	}
	if owedID := o.Record.Value.Owed; (standing.Answer == nil || len(lost) > 0) && owedID != "" && !o.anyArguments {
		owed, err := ledger.Load(ctx, e.Store, own.AccountID, owedID)
		if err != nil {
			return Standing{}, err
		}
		if owed.Status != ledger.Failed && !o.isUsedUp(owed) {
			standing.Answer, attempts = owed, append(attempts, owed)
			o.succeeded = append(o.succeeded, idsOf(lost)...)
			o.failed = slices.DeleteFunc(o.failed, func(p *ledger.Payment) bool { return slices.Contains(lost, p) })
		}
	}
	for _, p := range attempts {
		if standing.Answer == nil || p.Hash != standing.Answer.Hash || p.Status == ledger.Failed && !p.Sent() {
			continue
		}
		for _, record := range records {
			if sealed := record.Value.Challenges[p.ID]; sealed != nil {
				o.Record, o.Challenge = record, sealed
			}
		}
	}
	return standing, nil
}

func (o *Order) paidByOtherApp(p *ledger.Payment) bool {
	return p.Status == ledger.Succeeded && !slices.Contains(o.appIDs, p.AppID())
}

func (o *Order) isUsedUp(p *ledger.Payment) bool {
	return o.UsedUp != nil && (p.Hash == o.UsedUp.Hash || slices.Contains(o.found, p.ID))
}

// addAttempt returns the changes that make a payment the order's latest attempt: p, or the one
// that p's invoice has already. Of the earlier ones it keeps one for each invoice that has a
// failure still watched, and then for each that can still be paid.
func (o *Order) addAttempt(paymentID string, p *ledger.Payment, failed []*ledger.Payment) []store.Change {
	watched := newestOfEach(atHashesOf(o.tried, stillWatched(failed)...), hashOf)
	payable := slices.DeleteFunc(newestOfEach(o.tried, hashOf), func(earlier *ledger.Payment) bool {
		return earlier.Hash == p.Hash || len(atHashesOf(watched, earlier)) > 0 || payableInvoice(earlier, p.CreatedAt) == nil
	})
	kept := slices.Concat(payable, watched)
	next := ledger.Order{Arguments: o.Arguments, Payees: map[string]ledger.Payee{}, Challenges: map[string][]byte{}, Via: o.Record.Value.Via}
	if o.inFiat {
		next.Amount = cmp.Or(o.fixedAmount(), p.Amount)
	}
	for _, earlier := range kept[max(0, len(kept)-maxOrderInvoices):] {
		next.Attempts = append(next.Attempts, earlier.ID)
		if sealed := o.Record.Value.Challenges[earlier.ID]; sealed != nil {
			next.Challenges[earlier.ID] = sealed
		}
		if payee, madeElsewhere := o.payees[earlier.ID]; madeElsewhere {
			next.Payees[earlier.ID] = payee
		}
	}
	next.Attempts = append(next.Attempts, paymentID)
	if paymentID != p.ID && !p.Purchase {
		next.Payees[paymentID] = p.Payee
	}
	if o.SealChallenge != nil {
		o.Challenge = o.SealChallenge(o.Record.Key)
		next.Challenges[paymentID] = o.Challenge
	}
	if o.SealOwed != nil {
		next.Owed, next.Challenges[o.UsedUp.ID] = o.UsedUp.ID, o.SealOwed(o.Record.Key)
	}
	o.Record.Value = next
	if o.target != nil {
		o.target.record.Value.Via = o.via()
	}

	changes := []store.Change{o.Record.Put()}
	if o.redirected() {
		changes = append(changes, o.target.record.Put())
	}
	for _, other := range o.records {
		if other != o.Record {
			changes = append(changes, other.Unchanged())
		}
	}
	return changes
}
