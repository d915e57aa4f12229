package payment

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Filter selects payments. Zero fields select all.
type Filter struct {
	// ConnectionID selects the payments of that connection's app, before and after any reconnection.
	ConnectionID string
	Status       ledger.Status
	// From is included and Until is not.
	From, Until time.Time
	store.Paging
}

func (f Filter) check() error {
	switch {
	case f.Status != "" && !slices.Contains(ledger.Statuses, f.Status):
		return fault.New(fault.InvalidArgument, "%.40q is not a status. Use one of %v.", f.Status, ledger.Statuses)
	case !f.Until.IsZero() && f.Until.Before(f.From):
		return fault.New(fault.InvalidArgument, "until is before from.")
	default:
		return nil
	}
}

// Entry is a payment as its owner sees it.
type Entry struct {
	Receipt
	ConnectionID string `json:"connectionId"`
	AppID        string `json:"appId" doc:"Stays the same when the app connects again"`
	Bolt11       string `json:"bolt11"`
	NodeKey      string `json:"nodeKey"`
	ReserveSats  int64  `json:"feeReserveSats"`
	// Value differs from Fiat if the payment was ordered in another currency, or at an earlier price.
	Value *price.Money `json:"value,omitempty" doc:"What the amount was worth at the time, in the owner's currency"`
	// Reason says why the payment is FAILED or UNKNOWN.
	Reason        string `json:"reason,omitempty"`
	ByOwner       bool   `json:"settledByOwner,omitempty"`
	Denied        bool   `json:"denied,omitempty" doc:"The owner denied its approval"`
	WalletPending bool   `json:"walletSaysPending,omitempty" doc:"The wallet, when it last answered, showed it in flight"`
	// Approval is set while the payment waits for one.
	Approval *Approval `json:"approval,omitempty"`
}

// Approval says what approving a payment takes.
type Approval struct {
	ExpiresAt time.Time `json:"expiresAt"`
	// ByCode means a mailed code; otherwise it is a passkey or Nostr proof.
	ByCode    bool           `json:"byCode"`
	CodeSent  bool           `json:"codeSent"`
	TriesLeft int            `json:"triesLeft"`
	Because   ledger.Bearing `json:"because,omitempty" enum:"denial,costlyFee" doc:"Set if it waits because of an earlier payment to this payee"`
}

func (e *Engine) approval(caller *access.Caller, stored *ledger.Approval) *Approval {
	return &Approval{
		ExpiresAt: stored.ExpiresAt, ByCode: e.mailsCodes(&caller.Account.Value),
		CodeSent: stored.CodeMAC != nil, TriesLeft: maxWrongCodes - stored.WrongCodes, Because: stored.Because,
	}
}

func (e *Engine) entry(caller *access.Caller, p *ledger.Payment) Entry {
	entry := Entry{
		Receipt: e.receipt(p, nil), ConnectionID: p.ConnectionID, AppID: p.AppID(),
		Bolt11: p.Invoice, NodeKey: p.Payee.NodeKey, ReserveSats: p.Reserve.SatsUp(),
		ByOwner: p.Basis.ByOwner(), Denied: p.Basis == ledger.OwnerDenied, WalletPending: p.WalletPending,
	}
	entry.AppName, entry.Value = p.AppName, p.Value.OrNil()
	if p.Reason != "" {
		entry.Reason = p.Reason + "."
	}
	if p.Status == ledger.AwaitingApproval {
		entry.Approval = e.approval(caller, p.Approval)
	}
	return entry
}

// named gives an entry its app's present name.
func (entry Entry) named(apps connection.Apps) Entry {
	entry.AppID, entry.AppName = apps.AppID(entry.AppID), apps.Name(entry.AppID, entry.AppName)
	return entry
}

// History lists the account's payments, newest first, those of ended
// connections included. With two filters a page may be short and have a next.
func (e *Engine) History(ctx context.Context, caller *access.Caller, filter Filter) (store.Page[Entry], error) {
	if err := requireOwner(caller); err != nil {
		return store.Page[Entry]{}, err
	}
	if err := filter.check(); err != nil {
		return store.Page[Entry]{}, err
	}
	query := ledger.Query{Status: filter.Status, From: filter.From, Until: filter.Until, Paging: filter.Paging}
	apps, err := connection.LoadApps(ctx, e.Store, caller.AccountID)
	if err != nil {
		return store.Page[Entry]{}, err
	}
	if app := apps.Find(filter.ConnectionID); app != nil {
		query.AppIDs = app.AppIDs()
	} else if filter.ConnectionID != "" {
		conn := connection.At(caller.AccountID, filter.ConnectionID)
		if err := store.Load(ctx, e.Store, conn); err != nil || !conn.Exists() {
			return store.Page[Entry]{}, err
		}
		query.AppIDs = conn.Value.AppIDs()
	}
	page, err := ledger.Find(ctx, e.Store, caller.AccountID, query)
	entries := make([]Entry, len(page.Items))
	for i, p := range page.Items {
		entries[i] = e.entry(caller, p).named(apps)
	}
	return store.Page[Entry]{Items: entries, Next: page.Next}, err
}

const maxSpendingDays = 366

// Spending lists what each app paid on the days from first to last, both included.
func (e *Engine) Spending(ctx context.Context, caller *access.Caller, first, last time.Time) ([]ledger.DaySpending, error) {
	if err := requireOwner(caller); err != nil {
		return nil, err
	}
	if last.Before(first) || last.After(first.AddDate(0, 0, maxSpendingDays)) {
		return nil, fault.New(fault.InvalidArgument, "The dates must be in order, and at most %d days apart.", maxSpendingDays)
	}
	const day = 24 * time.Hour
	paid := ledger.Query{Status: ledger.Succeeded, From: first.Truncate(day), Until: last.Truncate(day).Add(day)}
	return ledger.Totals(ctx, e.Store, caller.AccountID, paid, time.UTC, e.now())
}
