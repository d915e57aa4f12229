package ledger

import (
	"cmp"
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
	// OverAccount are the parts of it that may pass the account's limits too, oldest first. Each has another deadline.
	OverAccount []Portion `json:"overAccountParts,omitempty"`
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
	// OverAccount is what was then left of each part that let it pass them.
	OverAccount []Portion `json:"overAccountParts,omitempty"`
}

// lift is what the grant adds to one of the app's limits, or of the account's.
func (g Grant) lift(ofAccount bool) msat.Amount {
	if !ofAccount {
		return g.Left()
	}
	var over msat.Amount
	for _, part := range g.OverAccount {
		over = over.Plus(part.Left())
	}
	return min(g.Left(), over)
}

// unspentParts lists what is left of OverAccount.
func (g Grant) unspentParts() (unspent []Portion) {
	for _, part := range g.OverAccount {
		if part.Left() > 0 {
			unspent = append(unspent, Portion{Amount: part.Left(), ExpiresAt: part.ExpiresAt})
		}
	}
	return unspent
}

func (g *Grant) partUntil(deadline time.Time) *Portion {
	if i := slices.IndexFunc(g.OverAccount, func(part Portion) bool { return part.ExpiresAt.Equal(deadline) }); i >= 0 {
		return &g.OverAccount[i]
	}
	return nil
}

// count adds or takes away what the grant bears of a cost. That is split among the parts as they
// were when the payment started, so that each gets back only its own. The last bears any excess.
func (g *Grant) count(use *GrantUse, cost msat.Amount, by func(used, share msat.Amount) msat.Amount) {
	if use == nil || use.GrantID != g.ID {
		return
	}
	g.Used, g.OverAccount = by(g.Used, cost.Minus(use.Within)), slices.Clone(g.OverAccount)
	over := cost.Minus(*cmp.Or(use.WithinAccount, &cost))
	for i, then := range use.OverAccount {
		share := over
		if i < len(use.OverAccount)-1 {
			share = min(over, then.Amount)
		}
		if part := g.partUntil(then.ExpiresAt); part != nil {
			part.Used = by(part.Used, share)
		}
		over = over.Minus(share)
	}
}

func (t *tally) moveGrant(from, to *Payment, now time.Time) {
	t.Grant.count(from.Grant, from.Cost(), msat.Amount.Minus)
	t.Grant.count(to.Grant, to.Cost(), msat.Amount.Plus)
	if now.After(t.Grant.ExpiresAt.Add(last24Hours.slot)) {
		t.Grant = Grant{}
	}
}

// Grant is the app's grant, or the zero Grant if it has none in force.
func (t Tallies) Grant(appID string, now time.Time) Grant {
	g := t.apps[appID].Value.Grant
	if !now.Before(g.ExpiresAt) {
		return Grant{}
	}
	g.OverAccount = slices.DeleteFunc(slices.Clone(g.OverAccount), func(part Portion) bool { return !now.Before(part.ExpiresAt) })
	return g
}

// AddGrant returns the change that gives an app more, with what is left of a grant in force.
func (t Tallies) AddGrant(appID, resumedFrom, grantID string, more Portion, overAccount bool, now time.Time) store.Change {
	g := t.Grant(appID, now).For(resumedFrom)
	if g.ID == "" {
		g.ID, g.ResumedFrom = grantID, resumedFrom
	}
	// What was spent within the account's limits must not leave permission for the new amount to pass them.
	left := g.Left()
	for i, part := range slices.Backward(g.OverAccount) {
		g.OverAccount[i].Amount = min(part.Amount, part.Used.Plus(left))
		left = left.Minus(part.Left())
	}
	g.Amount, g.ExpiresAt = g.Amount.Plus(more.Amount), more.ExpiresAt
	if same := g.partUntil(more.ExpiresAt); overAccount && same != nil {
		same.Amount = max(same.Amount, same.Used).Plus(more.Amount)
	} else if overAccount {
		g.OverAccount = append(g.OverAccount, more)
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
