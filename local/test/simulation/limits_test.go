package simulation_test

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const day = 24 * time.Hour

// start is an attempt at the moment that it starts, with the rules then in force.
type start struct {
	*attempt
	account    *account.Account
	connection *connection.Connection
	// ofAccount and ofApp include the attempt itself.
	ofAccount, ofApp attempts
	// These are what is left of the app's one-time grants.
	granted, grantedOverAccount msat.Amount
}

// limits says, for each limit, whether a start is past it. A new limit is a row
// here, and a setting in randomTerms or actUntil.
var limits = map[string]func(start) bool{
	"the connection's end": func(s start) bool { return !s.connection.EndedAt.IsZero() },
	"the pause":            func(s start) bool { return s.account.Paused },
	"the app's limits":     func(s start) bool { return s.beyond(s.ofApp, s.connection.Limits()) > s.granted },
	"the account's limits": func(s start) bool { return s.beyond(s.ofAccount, s.account.Limits()) > s.grantedOverAccount },
	"maxPaymentSats":       func(s start) bool { return above(s.bill.amount.SatsUp(), s.connection.Rules.MaxPaymentSats) },
	"maxPaymentsPerHour": func(s start) bool {
		return above(len(s.ofApp.startedWithin(time.Hour-clockMargin)), s.connection.Rules.MaxPaymentsPerHour)
	},
	"approveAboveSats": func(s start) bool {
		threshold := s.connection.Rules.ApproveAboveSats
		return !s.approved && threshold != nil && s.bill.amount.SatsUp() > *threshold
	},
	"approval after a denial": func(s start) bool {
		return !s.approved && slices.ContainsFunc(s.ofApp, func(a *attempt) bool {
			return a.Basis == ledger.OwnerDenied && time.Since(a.changedAt) < day-clockMargin && a.bill.samePayee(s.bill)
		})
	},
	"approval after a fee above its reserve": func(s start) bool {
		return !s.approved && slices.ContainsFunc(s.ofAccount, func(a *attempt) bool {
			return a.charged() && a.Proof.FeeMsat != nil && *a.Proof.FeeMsat > a.bill.reserve() && a.bill.samePayee(s.bill)
		})
	},
}

// above reports whether a value is past a limit, for which zero means none.
func above[N int | int64](value, limit N) bool { return limit > 0 && value > limit }

// checkLimits runs as an attempt starts. An agent's call answers to its own
// connection, and an approval to the one that has since replaced it.
func (o *oracle) checkLimits(a *attempt, c *call) {
	acct, conn := account.At(a.Account), connection.At(a.Account, cmp.Or(c.connectionID, o.appOf(a.Connection)))
	o.world.must(store.Load(context.Background(), o.world.store, acct, conn))
	s := start{attempt: a, account: &acct.Value, connection: &conn.Value, ofAccount: o.byAccount[a.Account], ofApp: o.attemptsOfApp(a.Account, a.Connection)}
	s.granted, s.grantedOverAccount = o.grantLeft(s)
	if a.beyondLimits = max(s.beyond(s.ofApp, s.connection.Limits()), s.beyond(s.ofAccount, s.account.Limits())); a.beyondLimits > 0 {
		o.counts["started on a grant"]++
	}
	for name, isPast := range limits {
		if isPast(s) {
			o.broken(withinLimits, "%s, for %d msat, starts against %s", a, a.bill.amount, name)
		}
	}
}

type attempts []*attempt

func (all attempts) where(keep func(*attempt) bool) (kept attempts) {
	for _, a := range all {
		if keep(a) {
			kept = append(kept, a)
		}
	}
	return kept
}

func (o *oracle) attemptsOfApp(accountID, connectionID string) attempts {
	app := o.appOf(connectionID)
	return attempts(o.byAccount[accountID]).where(func(a *attempt) bool { return o.appOf(a.Connection) == app })
}

func (all attempts) startedWithin(period time.Duration) attempts {
	since := time.Now().Add(-period)
	return all.where(func(a *attempt) bool { return a.startedAt.After(since) })
}

// countedWithin also has those that a correction brought back in that time.
func (all attempts) countedWithin(period time.Duration) attempts {
	since := time.Now().Add(-period)
	return all.where(func(a *attempt) bool { return a.startedAt.After(since) || a.revivedAt.After(since) })
}

// cost is what attempts must count for against a limit. Amounts and reserves
// are the world's own. The audit holds charges and their fees to the debits.
func (all attempts) cost() (total msat.Amount) {
	for _, a := range all {
		switch {
		case a.charged() && a.Proof.FeeMsat != nil:
			total += a.bill.amount + *a.Proof.FeeMsat
		case a.charged() || a.inFlight():
			total += a.bill.amount + a.bill.reserve()
		}
	}
	return total
}
