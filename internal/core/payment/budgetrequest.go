package payment

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// budgetRequestTime is how long the owner has to answer, and grantTime how long a grant then lasts.
	budgetRequestTime = 24 * time.Hour
	grantTime         = 24 * time.Hour
	// declinedWait is how long an app cannot ask again after the owner has declined.
	declinedWait = time.Hour
)

// BudgetRequest is a request for more budget, as the app sees it.
type BudgetRequest struct {
	Status      ledger.RequestStatus `json:"status" doc:"AWAITING_APPROVAL, GRANTED, LIMIT_RAISED, DECLINED or LAPSED"`
	RequestID   string               `json:"requestId"`
	AmountSats  int64                `json:"amountSats"`
	Reason      string               `json:"reason"`
	ExpiresAt   time.Time            `json:"expiresAt,omitzero" doc:"When the open request, or the grant, lapses"`
	ApprovalURL string               `json:"approvalUrl,omitempty" doc:"Give this link to the owner unchanged"`
	Message     string               `json:"message"`
	Budget      *ledger.Budget       `json:"budget,omitempty"`
}

// IsBudgetRequest reports whether an ID from an approval link is a request's, and not a payment's.
func IsBudgetRequest(id string) bool { return strings.HasPrefix(id, ledger.RequestIDKind+"_") }

var budgetAdvice = map[ledger.RequestStatus]string{
	ledger.RequestOpen: "This is the connection's one open request, and nothing changes until the owner answers it. " +
		"Pass any approval link on unchanged, and never ask for a code. wallet_get_policies shows the answer.",
	ledger.RequestGranted:  "The owner granted this once. budget.remainingSats is what you can spend now.",
	ledger.RequestRaised:   "The owner raised this connection's limits. budget.remainingSats is what you can spend now.",
	ledger.RequestDeclined: "The owner declined. Do not ask again unless they say so.",
	ledger.RequestLapsed:   "The owner did not answer in time.",
}

func (e *Engine) budgetRequest(r *ledger.BudgetRequest, budget *ledger.Budget) BudgetRequest {
	status := r.StatusAt(e.now())
	shown := BudgetRequest{Status: status, RequestID: r.ID, AmountSats: r.AmountSats, Reason: r.Reason, Message: budgetAdvice[status], Budget: budget}
	switch status {
	case ledger.RequestOpen:
		shown.ApprovalURL, shown.ExpiresAt = e.ApprovalURL(r.ID), r.Approval.ExpiresAt
	case ledger.RequestGranted:
		shown.ExpiresAt = r.DecidedAt.Add(grantTime)
	default:
	}
	return shown
}

// asking is what an app's request rests on.
type asking struct {
	// own is the record that a new request goes in. latest may be another's, after a reconnect.
	own    *store.Record[ledger.BudgetRequest]
	latest *ledger.BudgetRequest
	budget *ledger.Budget
}

func (e *Engine) loadAsking(ctx context.Context, caller *access.Caller) (asking, ledger.Tallies, error) {
	conn := &caller.Connection.Value
	var requests []*store.Record[ledger.BudgetRequest]
	var records []store.Loadable
	for _, id := range conn.AppIDs() {
		record := ledger.BudgetRequestAt(caller.AccountID, id)
		requests, records = append(requests, record), append(records, record)
	}
	tallies, err := e.loadTallies(ctx, caller.AccountID, conn.AppIDs(), records...)
	latest := slices.MaxFunc(requests, func(a, b *store.Record[ledger.BudgetRequest]) int { return strings.Compare(a.Value.ID, b.Value.ID) })
	return asking{requests[0], &latest.Value, tallies.Allowance(limitsOf(&caller.Account.Value, conn), e.now()).Budget()}, tallies, err
}

// RequestBudget asks the owner to let the caller spend more. While a request is open, that one
// is the answer. So is the same request just after it was granted, so that a retry asks nothing.
func (e *Engine) RequestBudget(ctx context.Context, caller *access.Caller, amountSats int64, reason string) (BudgetRequest, error) {
	reason, err := wallet.CheckText("reason", strings.TrimSpace(reason))
	switch {
	case err != nil:
		return BudgetRequest{}, err
	case reason == "":
		return BudgetRequest{}, fault.New(fault.InvalidArgument, "Give a reason. The owner reads it before deciding.")
	case amountSats < 1 || amountSats > connection.MaxDailyLimitSats:
		return BudgetRequest{}, fault.New(fault.InvalidArgument, "amountSats must be from 1 to %d.", connection.MaxDailyLimitSats)
	}
	if err := checkPayer(caller, e.now()); err != nil {
		return BudgetRequest{}, err
	}

	owner, id := &caller.Account.Value, ids.New(ledger.RequestIDKind, e.now())
	var state asking
	var code string
	err = e.persist(ctx, owner.ID, maxAdmitFailures, func() (err error) {
		if state, _, err = e.loadAsking(ctx, caller); err != nil {
			return err
		}
		now, old := e.now(), state.latest
		switch status, again := old.StatusAt(now), old.DecidedAt.Add(declinedWait); {
		case status == ledger.RequestDeclined && now.Before(again):
			return fault.New(fault.RateLimited, "The owner declined this connection's last request, so it cannot ask again before %s. Tell the user.",
				again.Format(time.RFC3339)).After(again.Sub(now))
		case status == ledger.RequestOpen, old.AmountSats == amountSats && old.Reason == reason && now.Before(old.DecidedAt.Add(ledger.RepeatWindow)):
			return nil
		}
		state.latest = &state.own.Value
		*state.latest = ledger.BudgetRequest{
			ID: id, ConnectionID: caller.ConnectionID, AppName: caller.Connection.Value.Name(), AmountSats: amountSats, Reason: reason,
			Status: ledger.RequestOpen, CreatedAt: now, Approval: ledger.Approval{ExpiresAt: now.Add(budgetRequestTime)},
		}
		e.addFirstCode(ctx, owner, id, &state.latest.Approval, &code)
		return store.Save(ctx, e.Store, e.opened(owner, state.own)...)
	})
	if err != nil {
		return BudgetRequest{}, err
	}
	if state.latest.ID == id && code != "" {
		if err := e.mailBudgetCode(ctx, owner, state.latest, code); err != nil {
			e.Log.WarnContext(ctx, "approval code was not mailed", "requestId", id, "error", err)
		}
	}
	return e.budgetRequest(state.latest, state.budget), nil
}

// opened is the commit of a new request.
func (e *Engine) opened(owner *account.Account, request *store.Record[ledger.BudgetRequest]) []store.Change {
	r := &request.Value
	app := account.Actor{AccountID: owner.ID, ConnectionID: r.ConnectionID, Name: r.AppName}
	event := notify.Record(owner, e.now(), budgetRequestedEvent(r))
	return append(event, request.Put(), e.auditRequest(app, r, "requested", "asked for "+account.SatsText(r.AmountSats)+" more"))
}

func (e *Engine) auditRequest(by account.Actor, r *ledger.BudgetRequest, kind, action string, changes ...activity.Change) store.Change {
	entry := by.Entry(by.AccountID, "connection.budget_"+kind, action, changes...)
	entry.ConnectionID = r.ConnectionID
	return activity.Record(e.now(), entry)
}

// LatestBudgetRequest returns the caller's newest request, and asks nothing.
func (e *Engine) LatestBudgetRequest(ctx context.Context, caller *access.Caller) (BudgetRequest, error) {
	state, _, err := e.loadAsking(ctx, caller)
	if err != nil {
		return BudgetRequest{}, err
	}
	if state.latest.ID == "" {
		return BudgetRequest{}, errNoBudgetRequest
	}
	return e.budgetRequest(state.latest, state.budget), nil
}

func (e *Engine) mailBudgetCode(ctx context.Context, owner *account.Account, r *ledger.BudgetRequest, code string) error {
	return e.mailOwner(ctx, owner, fmt.Sprintf("An app asks for %d more sats", r.AmountSats), fmt.Sprintf(`An app asks to spend %d sats beyond its limits.

Code: %s

App: %q
Its own words, unchecked: %q

Check the request and enter the code, before %s, at:
%s

Enter it only on that page. Never give it to an agent or type it in a chat.
If you do nothing, its limits stay as they are.
`, r.AmountSats, code, r.AppName, r.Reason, r.Approval.ExpiresAt.Format("2 January, 15:04 MST"), e.ApprovalURL(r.ID)))
}
