package simulation_test

import (
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// overAccount is the reason for which owners let a grant pass the account's limits.
const overAccount = "over the account's limits"

// askForBudget has an agent ask, and its owner answer by a double click on two instances.
func (o *owner) askForBudget(d dice, agent int) {
	w := o.world
	ctx, cancel := new(call).begin()
	defer cancel()
	on := w.anyProcess(d)
	caller := o.authenticate(ctx, on, agent)
	if caller == nil {
		return
	}
	asked, err := on.engine.RequestBudget(ctx, caller, pick[int64](d, 100, 400), pick(d, "usual", overAccount))
	if err != nil {
		return
	}
	answer := payment.BudgetAnswer{Choice: pick(d, payment.GrantOnce, payment.GrantOnce, payment.GrantOnce, payment.RaiseLimits)}
	answer.OverAccount = answer.Choice == payment.GrantOnce && asked.Reason == overAccount
	var clicks sync.WaitGroup
	defer clicks.Wait()
	for range 2 {
		on := w.anyProcess(d)
		time.Sleep(d.between(time.Millisecond, 30*time.Millisecond))
		clicks.Go(func() {
			caller := &access.Caller{Actor: o.actor(), Via: access.Cookie, Account: *account.At(o.id)}
			if store.Load(ctx, on, &caller.Account) == nil {
				_, _ = on.engine.AnswerBudgetRequest(ctx, caller, asked.RequestID, answer)
			}
		})
	}
}

// grant is a request that the owner granted once.
type grant struct {
	ID, Connection, Reason string
	AmountSats             int64
	Status                 ledger.RequestStatus
	at                     time.Time
}

func (o *oracle) noteRequest(data []byte) {
	g := grant{at: time.Now()}
	o.world.must(json.Unmarshal(data, &g))
	if g.Status == ledger.RequestGranted && !slices.ContainsFunc(o.grants, func(known grant) bool { return known.ID == g.ID }) {
		o.grants = append(o.grants, g)
	}
}

// grantLeft is what an attempt's app may still spend beyond its own limits, and beyond the account's.
func (o *oracle) grantLeft(s start) (ofApp, ofAccount msat.Amount) {
	var inForce, passesAccount bool
	for _, g := range o.grants {
		if o.appOf(g.Connection) == o.appOf(s.Connection) {
			recent := time.Since(g.at) < day+clockMargin
			ofApp += msat.Amount(g.AmountSats) * msat.Sat
			inForce, passesAccount = inForce || recent, passesAccount || recent && g.Reason == overAccount
		}
	}
	for _, a := range s.ofApp {
		ofApp -= min(a.beyondLimits, attempts{a}.cost().Minus(a.bill.amount+a.bill.reserve()-a.beyondLimits))
	}
	switch {
	case !inForce || ofApp < 0:
		return 0, 0
	case passesAccount:
		return ofApp, ofApp
	default:
		return ofApp, 0
	}
}

// beyond is how much of the starting attempt's cost is past any of the limits.
func (s start) beyond(all attempts, limits policy.Limits) (most msat.Amount) {
	for period, length := range []time.Duration{policy.Day: day, policy.Week: 7 * day, policy.Month: 30 * day} {
		if limits[period] > 0 {
			most = max(most, all.countedWithin(length-clockMargin).cost()-msat.Amount(limits[period])*msat.Sat)
		}
	}
	return min(most, attempts{s.attempt}.cost())
}
