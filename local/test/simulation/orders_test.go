package simulation_test

import (
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
)

// clockMargin shortens each period that the oracle enforces, since two
// instances' clocks may be that far apart.
const clockMargin = 2*time.Minute + time.Second

// sameOrder says why a new attempt is for the same order as an earlier one of
// its account, or is empty if it is not. A new kind of order is a new case here.
func (o *oracle) sameOrder(earlier, a *attempt) string {
	sameSend := a.bill.address != "" && a.bill.address == earlier.bill.address &&
		(a.bill.amount == earlier.bill.amount || a.dollars != "" && a.dollars == earlier.dollars) && a.bill.comment == earlier.bill.comment
	// With repeatOf, the app orders once more what the named payment paid.
	repeats := a.repeatOf != "" && a.repeatOf != earlier.repeatOf
	switch {
	case a.Hash == earlier.Hash:
		return "the same invoice"
	case a.key != "" && a.key == earlier.key && o.sameApp(a, earlier):
		return "the same key"
	case sameSend && earlier.inFlight():
		return "the same send as one that is unresolved"
	case sameSend && !repeats && o.sameApp(a, earlier) && a.startedAt.Sub(earlier.startedAt) < 10*time.Minute-clockMargin:
		return "the same send within ten minutes"
	default:
		return ""
	}
}

// retry is an attempt that started after an earlier one of its order had FAILED.
type retry struct {
	earlier, later *attempt
	why            string
	// evidence is what the earlier failure rested on then, and answer what its wallet told the retry.
	evidence ledger.Basis
	answer   walletAnswer
}

// checkEarlierAttempts runs as an attempt starts.
func (o *oracle) checkEarlierAttempts(a *attempt, c *call) {
	for _, earlier := range o.byAccount[a.Account] {
		if earlier == a || earlier.startedAt.IsZero() {
			continue
		}
		switch why := o.sameOrder(earlier, a); {
		case why == "":
		case why == "the same key" && !o.keyHadAmount(a):
			o.broken(paidOnce, "%s has the key of %s, and another amount", a, earlier)
		case earlier.Status != ledger.Failed:
			o.broken(paidOnce, "%s starts after %s, for %s", a, earlier, why)
		default:
			o.counts["retry of "+why]++
			o.retries = append(o.retries, retry{earlier: earlier, later: a, why: why, evidence: earlier.Basis, answer: c.answerAbout(earlier)})
		}
	}
}

// keyHadAmount allows for a key that two apps used, at different prices, before one replaced both.
func (o *oracle) keyHadAmount(a *attempt) bool {
	return slices.ContainsFunc(o.byAccount[a.Account], func(earlier *attempt) bool {
		return earlier != a && earlier.key == a.key && o.sameApp(a, earlier) && earlier.bill.amount == a.bill.amount
	})
}

// excuse names the reason why no engine could have kept both attempts from
// being paid, or is empty. docs/building.md lists the same ones.
func (r retry) excuse() string {
	switch {
	case r.answer == notAsked || r.answer == saidPendingOrPaid:
		return ""
	case r.earlier.Hash == r.later.Hash && r.earlier.wallet == r.later.wallet:
		return "the wallet paid one hash twice"
	case r.earlier.Hash == r.later.Hash && r.evidence == ledger.NoRecord && r.later.startedAt.Sub(r.earlier.startedAt) > 10*time.Minute-clockMargin:
		return "the payee took one hash twice, after a relay held a request for ten minutes"
	case r.answer == saidFailed:
		return "the wallet said failed just before the retry"
	case r.evidence == ledger.WalletRefusal && r.earlier.copies > 1:
		return "the wallet refused a request and paid a copy of it"
	case r.evidence == ledger.OwnerSaysFailed:
		return "the owner wrongly said failed"
	default:
		return ""
	}
}

// auditRetries runs when no payment is on its way any more.
func (o *oracle) auditRetries() {
	for _, r := range o.retries {
		switch {
		case !o.debited(r.earlier) || !o.debited(r.later):
		case r.excuse() != "":
			o.counts["paid twice, excused: "+r.excuse()]++
		default:
			o.broken(paidOnce, "%s and %s were both debited, for %s. The first was FAILED by %q, and before the retry its wallet %s",
				r.earlier, r.later, r.why, r.evidence, r.answer)
		}
	}
	o.retries = nil
}
