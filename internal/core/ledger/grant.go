package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Portion is an amount that can be spent once, until it expires.
type Portion struct {
	Amount    msat.Amount `json:"amountMsat"`
	Used      msat.Amount `json:"usedMsat,omitempty"`
	ExpiresAt time.Time   `json:"expiresAt"`
}

// Left is what may still be spent of it.
func (p Portion) Left() msat.Amount { return p.Amount.Minus(p.Used) }

// Grant is an amount that the owner lets an app spend once, beyond its limits.
// It is part of the app's tally, so each payment's own commit counts it.
type Grant struct {
	ID string `json:"id"`
	Portion
	// OverAccount is the part of it that may pass the account's limits too.
	OverAccount Portion `json:"overAccountPart,omitzero"`
	// OverAccountAnswers are the amounts that make up OverAccount, each with its own deadline.
	OverAccountAnswers []Portion `json:"overAccountAnswers,omitempty"`
	// ResumedFrom is what the connection that it was given to has for its app.
	ResumedFrom string `json:"resumedFrom,omitempty"`
}

// For is the grant as a connection with that ResumedFrom has it. It passes to the
// replacement of a live connection, but does not come back after one has ended.
func (g Grant) For(resumedFrom string) Grant {
	if g.ResumedFrom != resumedFrom {
		return Grant{}
	}
	return g
}

// GrantUse marks a payment that needed a grant.
type GrantUse struct {
	GrantID string `json:"id"`
	// Within is what the limits had left. The grant bears the rest of the payment's cost.
	Within msat.Amount `json:"withinMsat"`
	// WithinAccount is the same for the account's limits, if the payment passed them.
	WithinAccount *msat.Amount `json:"withinAccountMsat,omitempty"`
	// Answers is what was then left of each answer that let it pass them.
	Answers []Portion `json:"answers,omitempty"`
}

// lapsed is how much of its Answers has. u may be nil.
func (u *GrantUse) lapsed(now time.Time) (sum msat.Amount) {
	if u == nil {
		return 0
	}
	for _, answer := range u.Answers {
		if !now.Before(answer.ExpiresAt) {
			sum = sum.Plus(answer.Amount)
		}
	}
	return sum
}

// lift is what the grant adds to one of the app's limits, or of the account's.
func (g Grant) lift(ofAccount bool) msat.Amount {
	if ofAccount {
		return min(g.Left(), g.OverAccount.Left())
	}
	return g.Left()
}

// shares are what the grant, and its OverAccount part, bear of a cost.
func (g Grant) shares(use *GrantUse, cost msat.Amount) (all, overAccount msat.Amount) {
	if use == nil || use.GrantID != g.ID {
		return 0, 0
	}
	if use.WithinAccount != nil {
		overAccount = cost.Minus(*use.WithinAccount)
	}
	return cost.Minus(use.Within), overAccount
}

func (g *Grant) draw(use *GrantUse, cost msat.Amount) {
	all, overAccount := g.shares(use, cost)
	g.Used, g.OverAccount.Used = g.Used.Plus(all), g.OverAccount.Used.Plus(overAccount)
}

// dropLapsedAnswers leaves no more of OverAccount than the answers in force gave. The oldest is spent first.
func (g *Grant) dropLapsedAnswers(now time.Time) {
	g.OverAccountAnswers = slices.DeleteFunc(slices.Clone(g.OverAccountAnswers), func(p Portion) bool { return !now.Before(p.ExpiresAt) })
	most := g.OverAccount.Used
	for _, inForce := range g.OverAccountAnswers {
		most = most.Plus(inForce.Amount)
	}
	g.OverAccount.Amount = min(g.OverAccount.Amount, most)
}

// unspentAnswers lists what is left of each answer, newest first.
func (g Grant) unspentAnswers() (unspent []Portion) {
	left := g.OverAccount.Left()
	for _, answer := range slices.Backward(g.OverAccountAnswers) {
		if left > 0 {
			unspent = append(unspent, Portion{Amount: min(left, answer.Amount), ExpiresAt: answer.ExpiresAt})
			left = left.Minus(answer.Amount)
		}
	}
	return unspent
}

func (t *tally) moveGrant(from, to *Payment, now time.Time) {
	g := &t.Grant
	g.dropLapsedAnswers(now)
	all, overAccount := g.shares(from.Grant, from.Cost())
	// What it drew from an answer that has lapsed must not go back to a newer one.
	_, stillOver := g.shares(to.Grant, to.Cost())
	overAccount = overAccount.Minus(min(overAccount, from.Grant.lapsed(now)).Minus(stillOver))
	g.Used, g.OverAccount.Used = g.Used.Minus(all), g.OverAccount.Used.Minus(overAccount)
	if g.draw(to.Grant, to.Cost()); now.After(g.ExpiresAt.Add(last24Hours.slot)) {
		t.Grant = Grant{}
	}
}

// Grant is the app's grant, or the zero Grant if it has none in force.
func (t Tallies) Grant(appID string, now time.Time) Grant {
	g := t.apps[appID].Value.Grant
	if !now.Before(g.ExpiresAt) {
		return Grant{}
	}
	g.dropLapsedAnswers(now)
	return g
}

// AddGrant returns the change that gives an app more, with what is left of a grant in force.
func (t Tallies) AddGrant(appID, resumedFrom, grantID string, more Portion, overAccount bool, now time.Time) store.Change {
	g := t.Grant(appID, now).For(resumedFrom)
	if g.ID == "" {
		g.ID, g.ResumedFrom = grantID, resumedFrom
	}
	g.OverAccount.Amount = min(g.OverAccount.Amount, g.OverAccount.Used.Plus(g.Left()))
	g.Amount, g.ExpiresAt = g.Amount.Plus(more.Amount), more.ExpiresAt
	if over := &g.OverAccount; overAccount {
		over.Amount, over.ExpiresAt = max(over.Amount, over.Used).Plus(more.Amount), more.ExpiresAt
		g.OverAccountAnswers = append(g.OverAccountAnswers, more)
	}
	t.apps[appID].Value.Grant = g
	return t.apps[appID].Put()
}

// EndGrant returns the change that takes away what is left of an app's grant.
func (t Tallies) EndGrant(appID string) store.Change {
	t.apps[appID].Value.Grant = Grant{}
	return t.apps[appID].Put()
}

// RequestAppID names the app that a stored request is the latest of.
func RequestAppID(request *store.Record[BudgetRequest]) string {
	return strings.TrimPrefix(request.Key.Sort, requestPrefix)
}
