package payment

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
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
	// Lapsed means that the time to approve it passed.
	Lapsed bool `json:"-"`
	// Amount and Fee are exact. Fee is zero unless FeesPaidSats is set.
	Amount msat.Amount `json:"-"`
	Fee    msat.Amount `json:"-"`
	// ToWallet is the name of the owner's wallet that a transfer went to.
	ToWallet string `json:"-"`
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
	entry.Lapsed, entry.Amount = p.Lapsed(e.now()) || p.Reason == lapse.Reason, p.Amount
	if p.Proof.Fee != nil {
		entry.Fee = *p.Proof.Fee
	}
	if w := caller.Account.Value.Wallet(p.Payee.Name); w != nil {
		entry.ToWallet = w.Name
	}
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

// ownersQuery turns a filter into a query of the ledger, and names the account's apps.
func (e *Engine) ownersQuery(ctx context.Context, caller *access.Caller, filter Filter) (query ledger.Query, apps connection.Apps, err error) {
	if err := cmp.Or(requireOwner(caller), filter.check()); err != nil {
		return query, apps, err
	}
	query = ledger.Query{Status: filter.Status, From: filter.From, Until: filter.Until, Paging: filter.Paging}
	if apps, err = connection.LoadApps(ctx, e.Store, caller.AccountID); err != nil || filter.ConnectionID == "" {
		return query, apps, err
	}
	if app := apps.Find(filter.ConnectionID); app != nil {
		query.AppIDs = app.AppIDs()
		return query, apps, nil
	}
	// One that does not exist has the empty ID, which selects nothing.
	conn := connection.At(caller.AccountID, filter.ConnectionID)
	err = store.Load(ctx, e.Store, conn)
	query.AppIDs = conn.Value.AppIDs()
	return query, apps, err
}

// History lists the account's payments, newest first, those of ended
// connections included. With two filters a page may be short and have a next.
func (e *Engine) History(ctx context.Context, caller *access.Caller, filter Filter) (store.Page[Entry], error) {
	query, apps, err := e.ownersQuery(ctx, caller, filter)
	if err != nil {
		return store.Page[Entry]{}, err
	}
	page, err := ledger.Find(ctx, e.Store, caller.AccountID, query)
	entries := make([]Entry, len(page.Items))
	for i, p := range page.Items {
		entries[i] = e.entry(caller, p).named(apps)
	}
	return store.Page[Entry]{Items: entries, Next: page.Next}, err
}

// Spending totals all that History lists for the filter, by day in zone, app and status.
func (e *Engine) Spending(ctx context.Context, caller *access.Caller, filter Filter, zone *time.Location) ([]ledger.DaySpending, error) {
	query, apps, err := e.ownersQuery(ctx, caller, filter)
	if err != nil {
		return nil, err
	}
	spending, err := ledger.Totals(ctx, e.Store, caller.AccountID, query, zone, e.now())
	for i, spent := range spending {
		spending[i].AppID, spending[i].AppName = apps.AppID(spent.AppID), apps.Name(spent.AppID, spent.AppName)
	}
	return spending, err
}
