package payment

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Filter selects payments. Zero fields select all.
type Filter struct {
	ConnectionID string
	Status       Status
	// From is included and Until is not.
	From, Until time.Time
	store.Paging
}

// Entry is a payment as its owner sees it.
type Entry struct {
	Receipt
	ConnectionID string `json:"connectionId"`
	AppName      string `json:"appName"`
	Bolt11       string `json:"bolt11"`
	NodeKey      string `json:"nodeKey"`
	ReserveSats  int64  `json:"feeReserveSats"`
	// Reason says why the payment is FAILED or UNKNOWN.
	Reason  string `json:"reason,omitempty"`
	ByOwner bool   `json:"settledByOwner,omitempty"`
	// Approval is set while the payment waits for one.
	Approval *Approval `json:"approval,omitempty"`
}

// Approval says what approving a payment takes.
type Approval struct {
	ExpiresAt time.Time `json:"expiresAt"`
	// ByCode means a mailed code; otherwise it is a passkey or Nostr proof.
	ByCode    bool `json:"byCode"`
	CodeSent  bool `json:"codeSent"`
	TriesLeft int  `json:"triesLeft"`
}

func (e *Engine) entry(caller *access.Caller, p *payment) Entry {
	entry := Entry{
		Receipt: e.receipt(p, nil), ConnectionID: p.ConnectionID, AppName: p.AppName,
		Bolt11: p.Invoice, NodeKey: p.Payee.NodeKey, ReserveSats: p.Reserve.SatsUp(), ByOwner: p.ByOwner,
	}
	if p.Reason != "" {
		entry.Reason = p.Reason + "."
	}
	if p.Status == AwaitingApproval {
		entry.Approval = &Approval{
			ExpiresAt: p.Approval.ExpiresAt, ByCode: e.mailsCodes(&caller.Account.Value),
			CodeSent: p.Approval.CodeMAC != nil, TriesLeft: maxWrongCodes - p.Approval.WrongCodes,
		}
	}
	return entry
}

// History lists the account's payments, newest first, those of ended
// connections included. With two filters a page may be short and have a next.
func (e *Engine) History(ctx context.Context, caller *access.Caller, filter Filter) (store.Page[Entry], error) {
	if err := requireOwner(caller); err != nil {
		return store.Page[Entry]{}, err
	}
	if filter.Status != "" && !slices.Contains(Statuses, filter.Status) {
		return store.Page[Entry]{}, fault.New(fault.InvalidArgument, "%.40q is not a status. Use one of %v.", filter.Status, Statuses)
	}
	page, err := e.find(ctx, caller.AccountID, filter)
	entries := make([]Entry, len(page.Items))
	for i, p := range page.Items {
		entries[i] = e.entry(caller, p)
	}
	return store.Page[Entry]{Items: entries, Next: page.Next}, err
}

// maxFilterReads bounds the work of filling a page that an index cannot select.
const maxFilterReads = 4

func (e *Engine) find(ctx context.Context, accountID string, filter Filter) (store.Page[*payment], error) {
	r := store.Range{Partition: partition(accountID), Prefix: paymentPrefix, Descending: true, Paging: filter.Bounded()}
	if slices.Contains(markedStatuses, filter.Status) {
		r.Prefix = statusPrefix(filter.Status)
	} else if filter.ConnectionID != "" {
		r.Prefix = connectionPrefix(filter.ConnectionID)
	}
	if !filter.From.IsZero() {
		r.From = ids.Floor(idKind, filter.From)
	}
	if !filter.Until.IsZero() {
		r.Until = ids.Floor(idKind, filter.Until)
	}

	var found []*payment
	for range maxFilterReads {
		page, err := e.readPayments(ctx, accountID, r)
		if err != nil {
			return store.Page[*payment]{}, err
		}
		for _, record := range page.Items {
			p := &record.Value
			if (filter.Status == "" || p.Status == filter.Status) && (filter.ConnectionID == "" || p.ConnectionID == filter.ConnectionID) {
				found = append(found, p)
				r.Limit--
			}
		}
		if r.Cursor = page.Next; r.Cursor == "" || r.Limit == 0 {
			break
		}
	}
	return store.Page[*payment]{Items: found, Next: r.Cursor}, nil
}

// readPayments reads a range of payments, or of marks that point to them.
func (e *Engine) readPayments(ctx context.Context, accountID string, r store.Range) (store.Page[*store.Record[payment]], error) {
	if r.Prefix == paymentPrefix {
		return store.Query[payment](ctx, e.Store, r)
	}
	marks, err := e.Store.Query(ctx, r)
	if err != nil {
		return store.Page[*store.Record[payment]]{}, err
	}
	keys := make([]store.Key, len(marks.Items))
	for i, item := range marks.Items {
		keys[i] = paymentAt(accountID, strings.TrimPrefix(item.Key.Sort, r.Prefix)).Key
	}
	records, err := store.LoadExisting[payment](ctx, e.Store, keys)
	return store.Page[*store.Record[payment]]{Items: records, Next: marks.Next}, err
}
