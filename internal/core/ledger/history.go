package ledger

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// indexEntry holds nothing. Its key ends in a payment's ID.
type indexEntry struct{}

// indexedStatuses are the rare ones, so that the owner can list them without a
// scan and an ordinary payment writes no entry.
var indexedStatuses = []Status{AwaitingApproval, Unknown, Failed}

func statusPrefix(s Status) string { return "by-status#" + string(s) + "#" }

func appPrefix(appID string) string { return "by-connection#" + appID + "#" }

// Query selects payments. Zero fields select all.
type Query struct {
	AppIDs []string
	Status Status
	// From is included and Until is not.
	From, Until time.Time
	store.Paging
}

func (q Query) selects(appID string, status Status) bool {
	return (q.Status == "" || status == q.Status) && (len(q.AppIDs) == 0 || slices.Contains(q.AppIDs, appID))
}

// prefixes are those of the narrowest index that covers the query.
func (q Query) prefixes() (prefixes []string) {
	if slices.Contains(indexedStatuses, q.Status) {
		return []string{statusPrefix(q.Status)}
	}
	for _, id := range q.AppIDs {
		prefixes = append(prefixes, appPrefix(id))
	}
	return prefixes
}

// maxFilterReads bounds the work of filling a page that no index selects exactly.
const maxFilterReads = 4

// Find lists an account's payments, newest first. Where the query filters on
// more than its index, a page may be short and still have a next.
func Find(ctx context.Context, s store.Store, accountID string, q Query) (store.Page[*Payment], error) {
	var page store.Page[*Payment]
	r := store.Range{Partition: Partition(accountID), Descending: true, Paging: store.Paging{Limit: q.Bounded().Limit}}
	if !q.From.IsZero() {
		r.From = ids.Floor(IDKind, q.From)
	}
	if !q.Until.IsZero() {
		r.Until = ids.Floor(IDKind, q.Until)
	}
	scope := Digest(accountID, q.AppIDs, q.Status, r.From, r.Until)
	if q.Cursor != "" {
		text, err := base64.RawURLEncoding.Strict().DecodeString(q.Cursor)
		lastID, ours := strings.CutPrefix(string(text), scope)
		if err != nil || !ours || !ids.Valid(IDKind, lastID) {
			return page, store.ErrBadCursor
		}
		r.Until = justBefore(lastID)
	}

	for range maxFilterReads {
		read, more, err := readRange(ctx, s, accountID, q.prefixes(), r)
		if err != nil {
			return store.Page[*Payment]{}, err
		}
		for _, p := range read {
			if q.selects(p.AppID(), p.Status) {
				page.Items, r.Limit = append(page.Items, p), r.Limit-1
			}
		}
		if page.Next = ""; !more || len(read) == 0 {
			break
		}
		lastID := read[len(read)-1].ID
		page.Next, r.Until = base64.RawURLEncoding.EncodeToString([]byte(scope+lastID)), justBefore(lastID)
		if r.Limit == 0 {
			break
		}
	}
	return page, nil
}

// justBefore sorts below id, and above every lower ID.
func justBefore(id string) string { return id[:len(id)-1] + string(rune(id[len(id)-1]-1)) + "~" }

// readRange reads the newest payments in r: those that the indexes point to, or
// all if no prefix is given.
func readRange(ctx context.Context, s store.Store, accountID string, prefixes []string, r store.Range) (_ []*Payment, more bool, _ error) {
	if len(prefixes) == 0 {
		r.Prefix = paymentPrefix
		page, err := store.Query[Payment](ctx, s, r)
		return valuesOf(page.Items), page.Next != "", err
	}
	var paymentIDs []string
	for _, r.Prefix = range prefixes {
		entries, err := s.Query(ctx, r)
		if err != nil {
			return nil, false, err
		}
		for _, item := range entries.Items {
			paymentIDs = append(paymentIDs, strings.TrimPrefix(item.Key.Sort, r.Prefix))
		}
		more = more || entries.Next != ""
	}
	slices.Sort(paymentIDs)
	slices.Reverse(paymentIDs)
	payments, err := LoadAll(ctx, s, accountID, paymentIDs[:min(r.Limit, len(paymentIDs))])
	return payments, more || len(paymentIDs) > r.Limit, err
}
