package ledger

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// RequestIDKind begins the ID of every request for budget.
	RequestIDKind = "bud"

	requestPrefix = "budget-request#"
	// requestKept outlasts a request and its grant.
	requestKept = 7 * 24 * time.Hour
)

// RequestStatus is what became of a request for budget.
type RequestStatus string

// The statuses. RequestLapsed is never stored.
const (
	RequestOpen     RequestStatus = "AWAITING_APPROVAL"
	RequestGranted  RequestStatus = "GRANTED"
	RequestRaised   RequestStatus = "LIMIT_RAISED"
	RequestDeclined RequestStatus = "DECLINED"
	RequestLapsed   RequestStatus = "LAPSED"
)

// BudgetRequest is an app's latest request for more budget. The next takes its place.
type BudgetRequest struct {
	ID           string        `json:"id"`
	ConnectionID string        `json:"connection"`
	AppName      string        `json:"app"`
	AmountSats   int64         `json:"amountSats"`
	Reason       string        `json:"reason"`
	Status       RequestStatus `json:"status"`
	Approval     Approval      `json:"approval"`
	CreatedAt    time.Time     `json:"createdAt"`
	DecidedAt    time.Time     `json:"decidedAt,omitzero"`
}

// StatusAt is Status, or RequestLapsed once the time to answer has passed.
func (r *BudgetRequest) StatusAt(now time.Time) RequestStatus {
	if r.Status == RequestOpen && !now.Before(r.Approval.ExpiresAt) {
		return RequestLapsed
	}
	return r.Status
}

// DropAfter lets the store forget it. The activity list does not.
func (r *BudgetRequest) DropAfter() time.Time { return r.CreatedAt.Add(requestKept) }

// BudgetRequestAt returns an app's request, not yet loaded.
func BudgetRequestAt(accountID, appID string) *store.Record[BudgetRequest] {
	return store.At[BudgetRequest](keyOf(accountID, requestPrefix+appID))
}

// BudgetRequests reads the latest request of each of an account's apps.
func BudgetRequests(ctx context.Context, s store.Store, accountID string) ([]*store.Record[BudgetRequest], error) {
	page, err := store.Query[BudgetRequest](ctx, s, store.Range{Partition: Partition(accountID), Prefix: requestPrefix, Descending: true})
	return page.Items, err
}
