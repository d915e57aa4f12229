package ledger

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Grant is an amount that the owner lets an app spend once, beyond its limits.
// It is part of the app's tally, so each payment's own commit counts it.
type Grant struct {
	ID        string      `json:"id"`
	Amount    msat.Amount `json:"amountMsat"`
	Used      msat.Amount `json:"usedMsat,omitempty"`
	ExpiresAt time.Time   `json:"expiresAt"`
	// OverAccount means that it lifts the account's limits too.
	OverAccount bool `json:"overAccount,omitempty"`
}

// GrantUse marks a payment that needed a grant.
type GrantUse struct {
	GrantID string `json:"id"`
	// Within is what the limits had left. The grant bears the rest of the payment's cost.
	Within msat.Amount `json:"withinMsat"`
}

// Left is what may still be spent of it.
func (g Grant) Left() msat.Amount { return g.Amount.Minus(g.Used) }

func (g Grant) lifts(b Bound) bool { return !b.OfAccount || g.OverAccount }

func (g Grant) shareOf(p *Payment) msat.Amount {
	if p.Grant == nil || p.Grant.GrantID != g.ID {
		return 0
	}
	return p.Cost().Minus(p.Grant.Within)
}

func (t *tally) moveGrant(from, to *Payment, now time.Time) {
	t.Grant.Used = t.Grant.Used.Minus(t.Grant.shareOf(from)).Plus(t.Grant.shareOf(to))
	if now.After(t.Grant.ExpiresAt.Add(last24Hours.slot)) {
		t.Grant = Grant{}
	}
}

// Grant is the app's grant, or the zero Grant if it has none in force.
func (t Tallies) Grant(appID string, now time.Time) Grant {
	if g := t.apps[appID].Value.Grant; now.Before(g.ExpiresAt) {
		return g
	}
	return Grant{}
}

// AddGrant returns the change that gives an app g, with what is left of a grant in force.
func (t Tallies) AddGrant(appID string, g Grant, now time.Time) store.Change {
	if old := t.Grant(appID, now); old.ID != "" {
		g.ID, g.Used, g.Amount = old.ID, old.Used, old.Amount.Plus(g.Amount)
	}
	t.apps[appID].Value.Grant = g
	return t.apps[appID].Put()
}

// EndGrant returns the change that takes away what is left of an app's grant.
func (t Tallies) EndGrant(appID string) store.Change {
	t.apps[appID].Value.Grant = Grant{}
	return t.apps[appID].Put()
}
