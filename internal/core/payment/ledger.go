package payment

import (
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// ledger is every record that changes with one payment's status.
type ledger struct {
	accountID  string
	payment    *store.Record[payment]
	hash       *store.Record[claim]
	connection *store.Record[connectionTally]
	account    *store.Record[tally]
	day        *store.Record[day]
	// marks index the rare statuses, so that the owner can list them without a
	// scan and an ordinary payment writes none.
	marks map[Status]*store.Record[mark]
	// current means that the records are as last read or committed.
	current bool
}

// mark is an index entry. Its key ends in the payment's ID, and that is all.
type mark struct{}

var markedStatuses = []Status{AwaitingApproval, Unknown, Failed}

func statusPrefix(s Status) string { return "by-status#" + string(s) + "#" }

func connectionPrefix(connectionID string) string { return "by-connection#" + connectionID + "#" }

// ledgerOf returns p's ledger, not yet read.
func ledgerOf(p *payment) *ledger {
	l := &ledger{
		accountID:  p.AccountID,
		payment:    paymentAt(p.AccountID, p.ID),
		hash:       store.At[claim](ledgerKey(p.AccountID, "hash#"+p.Hash)),
		connection: connectionTallyAt(p.AccountID, p.ConnectionID),
		account:    accountTallyAt(p.AccountID),
		day:        dayAt(p.AccountID, p.CreatedAt),
		marks:      make(map[Status]*store.Record[mark], len(markedStatuses)),
	}
	for _, status := range markedStatuses {
		l.marks[status] = store.At[mark](ledgerKey(p.AccountID, statusPrefix(status)+p.ID))
	}
	return l
}

// shared lists the records that can exist before the payment does.
func (l *ledger) shared() []store.Loadable {
	return []store.Loadable{l.hash, l.connection, l.account, l.day}
}

func (l *ledger) all() []store.Loadable {
	records := append(l.shared(), l.payment)
	for _, status := range markedStatuses {
		records = append(records, l.marks[status])
	}
	return records
}

// move returns the one commit that takes the payment to its next status, with
// the claim, budgets, indexes, totals and activity entry that follow from it.
// It changes the records in place: if the commit fails, read them again.
func (l *ledger) move(to payment, now time.Time) []store.Change {
	from := l.payment.Value
	l.payment.Value, l.current = to, false
	changes := []store.Change{l.payment.Put()}

	if !l.payment.Exists() {
		byConnection := store.At[mark](ledgerKey(to.AccountID, connectionPrefix(to.ConnectionID)+to.ID))
		changes = append(changes, byConnection.Put())
	}
	if to.Status != Failed && l.hash.Value.PaymentID != to.ID {
		l.hash.Value.PaymentID = to.ID
		changes = append(changes, l.hash.Put())
	} else if from.Status == Failed {
		changes = append(changes, l.hash.Unchanged()) // A FAILED payment's claim was free to take.
	}
	if l.connection.Value.move(&from, &to, now) {
		changes = append(changes, l.connection.Put())
	}
	if l.account.Value.move(&from, &to, now) {
		changes = append(changes, l.account.Put())
	}
	if to.Status == Succeeded {
		l.day.Value.add(&from, &to)
		changes = append(changes, l.day.Put())
	}
	if old, marked := l.marks[from.Status]; marked {
		changes = append(changes, old.Delete())
	}
	if next, marked := l.marks[to.Status]; marked {
		changes = append(changes, next.Put())
	}
	if entry, noteworthy := audit(&to); noteworthy && to.Status != from.Status {
		changes = append(changes, activity.Record(now, entry))
	}
	return changes
}

func audit(p *payment) (entry activity.Entry, noteworthy bool) {
	entry = activity.Entry{AccountID: p.AccountID, ConnectionID: p.ConnectionID, PaymentID: p.ID}
	what := fmt.Sprintf("%s's payment of %d sats to %s", p.AppName, p.Amount.SatsUp(), p.Payee)
	if p.ByOwner {
		what += ", by the owner's word,"
	}
	switch p.Status {
	case AwaitingApproval:
		entry.Kind, entry.Summary = "payment.requested", what+" waits for approval."
	case Unknown:
		entry.Kind, entry.Summary = "payment.unresolved", what+" has no known outcome yet."
	case Succeeded:
		entry.Kind, entry.Summary = "payment.succeeded", what+" succeeded."
	case Failed:
		entry.Kind, entry.Summary = "payment.failed", what+" failed."
	default:
		entry.Kind, entry.Summary = "payment.approved", what+" was approved."
		return entry, p.Approval != nil
	}
	return entry, true
}
