package payment

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

var errNoBudgetRequest = fault.New(fault.NotFound, "There is no such request for budget here. The app may have made a newer one.")

// BudgetChoice is what the owner does about a request.
type BudgetChoice string

// The choices. Withdraw takes back what is unspent of a grant.
const (
	GrantOnce   BudgetChoice = "once"
	RaiseLimits BudgetChoice = "raise"
	Decline     BudgetChoice = "decline"
	Withdraw    BudgetChoice = "withdraw"
)

// BudgetAnswer is the owner's answer. GrantOnce and RaiseLimits need the Proof.
type BudgetAnswer struct {
	Choice BudgetChoice
	// OverAccount lets a grant pass the account's limits too.
	OverAccount bool
	Proof       ApprovalProof
}

// BudgetEntry is a request as the owner sees it.
type BudgetEntry struct {
	BudgetRequest
	ConnectionID string    `json:"connectionId"`
	AppName      string    `json:"appName"`
	CreatedAt    time.Time `json:"createdAt"`
	// GrantedSats is set in a list, and may be from an earlier request.
	GrantedSats int64 `json:"grantedSats,omitempty" doc:"Left of the app's one-time grant"`
	// Approval is set while the request is open.
	Approval *Approval `json:"approval,omitempty"`
}

func (e *Engine) budgetEntry(caller *access.Caller, r *ledger.BudgetRequest, budget *ledger.Budget) BudgetEntry {
	entry := BudgetEntry{BudgetRequest: e.budgetRequest(r, budget), ConnectionID: r.ConnectionID, AppName: r.AppName, CreatedAt: r.CreatedAt}
	if entry.Status == ledger.RequestOpen {
		entry.Approval = e.approval(caller, &r.Approval)
	}
	return entry
}

// BudgetRequests lists each app's latest request, if that is open or the app has a grant in force.
func (e *Engine) BudgetRequests(ctx context.Context, caller *access.Caller) ([]BudgetEntry, error) {
	if err := requireOwner(caller); err != nil {
		return nil, err
	}
	records, err := ledger.BudgetRequests(ctx, e.Store, caller.AccountID)
	entries := []BudgetEntry{}
	if err != nil || len(records) == 0 {
		return entries, err
	}
	var appIDs []string
	for _, record := range records {
		appIDs = append(appIDs, ledger.RequestAppID(record))
	}
	tallies := ledger.TalliesOf(caller.AccountID, appIDs...)
	if err := tallies.Load(ctx, e.Store); err != nil {
		return nil, err
	}
	for i, record := range records {
		entry := e.budgetEntry(caller, &record.Value, nil)
		if grant := tallies.Grant(appIDs[i], e.now()); grant.Left() > 0 {
			payer, err := e.payerOf(ctx, caller, record.Value.ConnectionID)
			if err != nil {
				return nil, err
			}
			if conn := &payer.Connection.Value; conn.Live(e.now()) {
				entry.GrantedSats = grant.For(conn.ResumedFrom[appIDs[i]]).Left().SatsDown()
			}
		}
		if entry.GrantedSats > 0 || e.now().Before(entry.ExpiresAt) {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// answering is a request with the connection that now stands for its app.
type answering struct {
	request *store.Record[ledger.BudgetRequest]
	payer   *access.Caller
	tallies ledger.Tallies
}

func (e *Engine) loadAnswering(ctx context.Context, caller *access.Caller, id string) (a answering, err error) {
	if err := requireOwner(caller); err != nil {
		return a, err
	}
	records, err := ledger.BudgetRequests(ctx, e.Store, caller.AccountID)
	if err != nil {
		return a, err
	}
	i := slices.IndexFunc(records, func(r *store.Record[ledger.BudgetRequest]) bool { return r.Value.ID == id })
	if i < 0 {
		return a, errNoBudgetRequest
	}
	a.request = records[i]
	if a.payer, err = e.payerOf(ctx, caller, a.request.Value.ConnectionID); err != nil {
		return a, err
	}
	a.tallies, err = e.loadTallies(ctx, caller.AccountID, a.payer.Connection.Value.AppIDs())
	return a, err
}

// BudgetDetails is a request with what the owner needs to decide it.
type BudgetDetails struct {
	BudgetEntry
	// Connection is the one that asked, or the one that has replaced that.
	Connection *connection.Connection
	// Raised are its limits if the owner raises them.
	Raised policy.Limits
	// AccountLeftSats is set if the account's limits would stop the app from spending all that it asks for.
	AccountLeftSats *int64
}

func (e *Engine) budgetDetails(caller *access.Caller, a answering) BudgetDetails {
	now, owner, conn, r := e.now(), &caller.Account.Value, &a.payer.Connection.Value, &a.request.Value
	budget := a.tallies.Allowance(limitsOf(owner, conn), now).Budget()
	d := BudgetDetails{BudgetEntry: e.budgetEntry(caller, r, budget), Connection: conn, Raised: raised(conn.Limits(), r.AmountSats)}
	left := a.tallies.AccountBudget(owner.Limits(), false, now).RemainingSats
	if owner.Limits() != (policy.Limits{}) && left < budget.RemainingSats+r.AmountSats {
		d.AccountLeftSats = &left
	}
	return d
}

// raised adds sats to each limit that is set.
func raised(limits policy.Limits, sats int64) policy.Limits {
	for p, limit := range limits {
		if limit > 0 {
			limits[p] = min(limit+sats, msat.Max.SatsDown())
		}
	}
	limits[policy.Day] = min(limits[policy.Day], connection.MaxDailyLimitSats)
	return limits
}

// BudgetRequestDetails returns one of the account's requests.
func (e *Engine) BudgetRequestDetails(ctx context.Context, caller *access.Caller, id string) (BudgetDetails, error) {
	a, err := e.loadAnswering(ctx, caller, id)
	if err != nil {
		return BudgetDetails{}, err
	}
	return e.budgetDetails(caller, a), nil
}

// SendBudgetCode mails a new code for an open request, in place of any before it.
func (e *Engine) SendBudgetCode(ctx context.Context, caller *access.Caller, id string) error {
	a, err := e.loadAnswering(ctx, caller, id)
	if err != nil {
		return err
	}
	return e.resendCode(ctx, &caller.Account.Value, id, func(mac []byte) error {
		return store.Retry(ctx, func() error {
			if err := store.Load(ctx, e.Store, a.request); err != nil {
				return err
			}
			if r := &a.request.Value; r.ID != id || r.StatusAt(e.now()) != ledger.RequestOpen {
				return fault.New(fault.Conflict, "This request no longer waits for an answer.")
			}
			a.request.Value.Approval.CodeMAC = mac
			return store.Save(ctx, e.Store, a.request.Put())
		})
	}, func(code string) error { return e.mailBudgetCode(ctx, &caller.Account.Value, &a.request.Value, code) })
}

// check refuses an answer before any proof is used up.
func (answer BudgetAnswer) check(caller *access.Caller) error {
	switch {
	case !slices.Contains([]BudgetChoice{GrantOnce, RaiseLimits, Decline, Withdraw}, answer.Choice):
		return fault.New(fault.InvalidArgument, "The answer must be once, raise, decline or withdraw.")
	case answer.OverAccount && answer.Choice != GrantOnce:
		return fault.New(fault.InvalidArgument, "Only a one-time grant can pass the account's limits.")
	case answer.OverAccount || answer.Choice == RaiseLimits:
		return caller.RequireFresh()
	default:
		return nil
	}
}

// AnswerBudgetRequest decides a request, once. One that is no longer open is just returned.
func (e *Engine) AnswerBudgetRequest(ctx context.Context, caller *access.Caller, id string, answer BudgetAnswer) (BudgetEntry, error) {
	ctx, cancel := withoutHangUp(ctx)
	defer cancel()
	var a answering
	var wrongCode error
	var proven bool
	err := store.Retry(ctx, func() (err error) {
		wrongCode = nil
		if a, err = e.loadAnswering(ctx, caller, id); err != nil {
			return err
		}
		r, conn := &a.request.Value, &a.payer.Connection.Value
		switch err := answer.check(caller); {
		case err != nil:
			return err
		case answer.Choice == Withdraw:
			return e.withdrawGrant(ctx, a)
		case r.StatusAt(e.now()) != ledger.RequestOpen:
			return nil
		case answer.Choice == Decline:
		case !conn.Live(e.now()) || !conn.Has(connection.Spend):
			return fault.New(fault.Conflict, "This app can no longer spend, so its request can only be declined.")
		case proven:
		case !e.mailsCodes(&caller.Account.Value):
			if err := e.SignIns.Confirm(ctx, caller.AccountID, ApprovalSubject(id), answer.Proof.Signed); err != nil {
				return err
			}
			proven = true // A signature works once, and the commit may be tried again.
		default:
			code, err := cleanCode(answer.Proof.Code)
			if err != nil {
				return err
			}
			// Right or wrong, the try is committed before the caller learns which.
			if right, triesLeft := e.tryCode(&r.Approval, caller.AccountID, id, code); triesLeft == 0 {
				wrongCode = fault.New(fault.Forbidden, "That was the last try, so the request is declined.")
				return store.Save(ctx, e.Store, e.decideRequest(a, BudgetAnswer{Choice: Decline})...)
			} else if !right {
				wrongCode = fault.New(fault.Forbidden, "That is not the code for this request. Tries left: %d.", triesLeft)
				return store.Save(ctx, e.Store, a.request.Put())
			}
		}
		return store.Save(ctx, e.Store, e.decideRequest(a, answer)...)
	})
	if err := cmp.Or(err, wrongCode); err != nil {
		return BudgetEntry{}, err
	}
	return e.budgetDetails(caller, a).BudgetEntry, nil
}

// decideRequest is the one commit that ends a request and gives what the owner chose.
func (e *Engine) decideRequest(a answering, answer BudgetAnswer) []store.Change {
	now, r, conn := e.now(), &a.request.Value, &a.payer.Connection
	var changes []store.Change
	var kind, action string
	var raise []activity.Change
	request := fmt.Sprintf("the request of the app %s for %s more", activity.Quote(r.AppName), account.SatsText(r.AmountSats))
	switch answer.Choice {
	case GrantOnce:
		more := ledger.Portion{Amount: msat.Amount(r.AmountSats) * msat.Sat, ExpiresAt: now.Add(grantTime)}
		appID := conn.Value.AppIDs()[0]
		changes = append(changes, a.tallies.AddGrant(appID, conn.Value.ResumedFrom[appID], r.ID, more, answer.OverAccount, now), conn.Unchanged())
		if r.Status, kind, action = ledger.RequestGranted, "granted", "granted "+request+", once"; answer.OverAccount {
			action += " and beyond the limits over all apps"
		}
	case RaiseLimits:
		old := conn.Value.Limits()
		conn.Value.SetLimits(raised(old, r.AmountSats))
		raise = activity.Diff(account.LimitValues(old), account.LimitValues(conn.Value.Limits()))
		changes = append(changes, conn.Put())
		r.Status, kind, action = ledger.RequestRaised, "raised", "met "+request+" by raising its limits"
	default:
		r.Status, kind, action = ledger.RequestDeclined, "declined", "declined "+request
	}
	r.DecidedAt, r.Approval.CodeMAC = now, nil
	return append(changes, a.request.Put(), e.auditRequest(a.payer.Account.Value.AsOwner(), r, kind, action, raise...))
}

func (e *Engine) withdrawGrant(ctx context.Context, a answering) error {
	var changes []store.Change
	for _, appID := range a.payer.Connection.Value.AppIDs() {
		if a.tallies.Grant(appID, e.now()).ID != "" {
			changes = append(changes, a.tallies.EndGrant(appID))
		}
	}
	if len(changes) == 0 {
		return nil
	}
	r := &a.request.Value
	if r.Status == ledger.RequestGranted {
		r.Status, r.DecidedAt = ledger.RequestDeclined, e.now()
	}
	entry := e.auditRequest(a.payer.Account.Value.AsOwner(), r, "withdrawn", "withdrew what was unspent of the one-time grant to the app "+activity.Quote(r.AppName))
	return store.Save(ctx, e.Store, append(changes, entry, a.request.Put())...)
}
