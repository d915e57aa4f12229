// Package notify tells an owner what happened, by Web Push, webhooks and mail.
//
// An event is committed to the account's outbox together with the change that
// it describes (event.go). Later it is queued for each channel that chose it
// (queue.go), and sent at least once (deliver.go).
package notify

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Type is a kind of event.
type Type = string

// The types of event.
const (
	PaymentAwaitingApproval Type = "payment.awaiting_approval"
	PaymentSucceeded        Type = "payment.succeeded"
	PaymentFailed           Type = "payment.failed"
	PaymentUnknown          Type = "payment.unknown"
	InvoicePaid             Type = "invoice.paid"
	BudgetLow               Type = "budget.low"
	BudgetRequested         Type = "budget.requested"
	ConnectionCreated       Type = "connection.created"
	ConnectionEnded         Type = "connection.ended"
	WalletUnreachable       Type = "wallet.unreachable"
)

var (
	// Types lists every type that a channel can choose. A webhook starts with all.
	Types = []Type{
		PaymentAwaitingApproval, PaymentSucceeded, PaymentFailed, PaymentUnknown, InvoicePaid,
		BudgetLow, BudgetRequested, ConnectionCreated, ConnectionEnded, WalletUnreachable,
	}
	// personTypes are what a device and the mail address start with.
	personTypes = []Type{PaymentAwaitingApproval, PaymentUnknown, BudgetRequested, ConnectionCreated, WalletUnreachable}
)

// Event is something that happened to an account. It never holds a secret.
type Event struct {
	Type Type `json:"type"`
	// Data is a struct that becomes a webhook's "data".
	Data any `json:"-"`
	// Title and Text are for people. Title has only Satchel's own words. In Text,
	// anyone else's go through Quote.
	Title string `json:"title"`
	Text  string `json:"text"`
	// Path is the page that shows it.
	Path string `json:"path"`

	// Corrects is the type of an earlier event that this one overturns. Channels
	// that chose that type get this event too.
	Corrects Type `json:"corrects,omitempty"`
	// Mailed means that the owner is sent a mail about it in another way.
	Mailed bool `json:"mailed,omitempty"`
	// While is a record that exists for as long as the event needs the owner.
	// Once it is gone, no person is told.
	While *store.Key `json:"while,omitempty"`
	// Delay holds the event back. If While is gone by then, it is dropped.
	Delay time.Duration `json:"delay,omitempty"`
}

// Quote makes someone else's words one short line, in quotation marks that they cannot close.
func Quote(text string) string { return strconv.Quote(label.Clean(text)) }

// Sats writes an amount for people.
func Sats(n int64) string {
	if n == 1 {
		return "1 sat"
	}
	return label.Grouped(n) + " sats"
}

// Record returns the changes that put e in the outbox, for the caller's own
// commit. They cannot conflict, and there are none unless a channel wants e.
func Record(owner *account.Account, now time.Time, e Event) []store.Change {
	if !e.WantedBy(owner) {
		return nil
	}
	stored := newStoredEvent(now, e)
	record := store.At[storedEvent](keyOf(owner.ID, newPrefix+stored.ID))
	record.Value = stored
	return []store.Change{record.Put()}
}

// WantedBy reports whether any of an account's channels would get e.
func (e *Event) WantedBy(owner *account.Account) bool {
	return e.chosenBy(owner.NotifiedEvents) || e.goesByMail(owner)
}

func (e *Event) chosenBy(types []Type) bool {
	return slices.Contains(types, e.Type) || slices.Contains(types, e.Corrects)
}

func (e *Event) goesByMail(owner *account.Account) bool {
	return owner.Email != "" && !e.Mailed && e.chosenBy(mailTypes(owner))
}

func mailTypes(owner *account.Account) []Type {
	if owner.MailedEvents == nil {
		return personTypes
	}
	return *owner.MailedEvents
}

const (
	eventIDKind = "evt"
	// dueList holds the new events, and the channels with something to send.
	dueList = "outbox-due"
	// keptFor is how long an event can be sent, or sent again.
	keptFor = 7 * 24 * time.Hour

	partitionPrefix = "outbox#"
	newPrefix       = "new#"
)

func keyOf(accountID, sort string) store.Key {
	return store.Key{Partition: partitionPrefix + accountID, Sort: sort}
}

// storedEvent is an event in the outbox. Its ID sorts by At.
type storedEvent struct {
	ID string `json:"id"`
	// At is when it happened, plus its Delay.
	At time.Time `json:"at"`
	Event
	Payload json.RawMessage `json:"data"`
	// Queued is set once its channels have it.
	Queued bool `json:"queued,omitempty"`
}

func newStoredEvent(now time.Time, e Event) storedEvent {
	at := now.Add(e.Delay).UTC().Truncate(time.Millisecond)
	payload, _ := json.Marshal(e.Data) // A plain struct always encodes.
	return storedEvent{ID: ids.New(eventIDKind, at), At: at, Event: e, Payload: payload}
}

func (e *storedEvent) Listing() store.Listing {
	if e.Queued {
		return store.Listing{}
	}
	return store.Listing{List: dueList, At: e.At}
}

func (e *storedEvent) DropAfter() time.Time { return e.At.Add(keptFor) }
