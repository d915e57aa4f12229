package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// An address gives a new invoice each time, so orders alone cannot catch every
// retry. Each payment is therefore also indexed by amount and payee, for as long
// as it bears on a new one.

const (
	// RepeatWindow is how long after its outcome a payment is held against a similar one.
	RepeatWindow = 10 * time.Minute
	// denialWindow and costlyFeeWindow are how long a payee's payments need approval.
	denialWindow    = 24 * time.Hour
	costlyFeeWindow = 30 * 24 * time.Hour
	// maxRelated bounds one index record. Entries that block are never dropped:
	// once they fill it, it takes no new payment, only those that have started.
	maxRelated = 64
)

// Bearing is how an earlier payment bears on a new one.
type Bearing string

// The first four are of the same amount to the same payee, and the last two to the same payee.
const (
	Sending            Bearing = "sending"   // It is PENDING.
	Open               Bearing = "open"      // It is UNKNOWN, or AWAITING_APPROVAL.
	ProvisionalFailure Bearing = "failed"    // It is FAILED, but may have paid.
	RecentSuccess      Bearing = "paid"      // The new one would repeat it.
	Denial             Bearing = "denial"    // The owner denied it.
	CostlyFee          Bearing = "costlyFee" // Its fee was above its reserve.
)

// Related is an earlier payment that bears on a new one.
type Related struct {
	PaymentID string  `json:"id"`
	AppID     string  `json:"app"`
	Bearing   Bearing `json:"bearing"`
	// Name is a digest of the payee's name, after a letter for its kind. Many
	// names share a custodian's node, so two of one kind must match.
	Name string `json:"name,omitempty"`
	// Node is a digest of the payee's node key, and empty if the invoice hides it.
	Node string `json:"node,omitempty"`
	// RepeatOf is the payment that this one said it repeats.
	RepeatOf string `json:"repeatOf,omitempty"`
	// FarAbove marks a fee over twice its reserve, which bears on every name at its
	// node or its domain. Domain is then a digest, if the payee has one.
	FarAbove bool   `json:"farAbove,omitempty"`
	Domain   string `json:"domain,omitempty"`
	// RelayRefused marks a failure whose request a relay could still deliver.
	RelayRefused bool `json:"relayRefused,omitempty"`
	// At is when the payment started.
	At time.Time `json:"at,omitzero"`
	// Until is zero for as long as the payment stays as it is.
	Until time.Time `json:"until,omitzero"`
}

// Blocks reports whether the payment could still take money whatever its wallet
// answers now. It is never left out of an index or a decision.
func (r Related) Blocks() bool { return r.Until.IsZero() || r.RelayRefused }

func (r Related) expired(now time.Time) bool { return !r.Until.IsZero() && !now.Before(r.Until) }

// relatedIndex lists the payments under one key, oldest first.
type relatedIndex struct {
	Payments []Related `json:"payments"`
}

// DropAfter lets the store forget an index once all of it has expired.
func (x *relatedIndex) DropAfter() (last time.Time) {
	for _, r := range x.Payments {
		if r.Until.IsZero() {
			return time.Time{}
		}
		if r.Until.After(last) {
			last = r.Until
		}
	}
	return last
}

// entry returns what the index should list for p. Its Bearing is empty for nothing.
func (x index) entry(p *Payment) Related {
	r := Related{PaymentID: p.ID, AppID: p.AppID(), RepeatOf: p.RepeatOf, Name: x.name, Node: x.node, At: p.StartedAt, Until: p.ResolvedAt.Add(RepeatWindow)}
	switch {
	case x.likeness == samePayee && p.Basis == OwnerDenied:
		r.Bearing, r.Until = Denial, p.ResolvedAt.Add(denialWindow)
	case x.likeness == samePayee && p.Charged() && p.Cost() > p.Amount.Plus(p.Reserve):
		r.Bearing, r.Until = CostlyFee, p.ResolvedAt.Add(costlyFeeWindow)
		if r.FarAbove = *p.Proof.Fee > 2*p.Reserve; r.FarAbove {
			r.Domain = x.domain
		}
	case x.likeness == samePayee:
	// An app that was told of a failure may try again by any invoice.
	case p.Status == Succeeded && (x.likeness == sameSend || p.WasFailed):
		r.Bearing = RecentSuccess
	case p.Status == Failed && p.Provisional():
		if r.Bearing, r.RelayRefused = ProvisionalFailure, p.Basis == NoRecord; p.WalletPending {
			r.Until = time.Time{}
		}
	case p.Status == Pending: // The account's tally lists it.
	case x.likeness == sameAmountAndPayee && p.Status.Unresolved():
		r.Bearing, r.Until = Open, time.Time{}
	}
	return r
}

// update lists p as it is now, and reports whether that changed the index.
func (x index) update(p *Payment, now time.Time) bool {
	entry, listed := x.entry(p), x.Value.Payments
	wanted := entry.Bearing != "" && !entry.expired(now)
	i := slices.IndexFunc(listed, func(r Related) bool { return r.PaymentID == p.ID })
	if i < 0 && !wanted || i >= 0 && listed[i] == entry {
		return false
	}
	listed = slices.DeleteFunc(slices.Clone(listed), func(r Related) bool { return r.PaymentID == p.ID || r.expired(now) })
	if wanted {
		listed = append(makeRoom(listed), entry)
	}
	x.Value.Payments = listed
	return true
}

// makeRoom drops from a full index its oldest entry that does not block, a failure before any other.
func makeRoom(listed []Related) []Related {
	oldest := slices.IndexFunc(listed, func(r Related) bool { return !r.Blocks() && r.Bearing == ProvisionalFailure })
	if oldest < 0 {
		oldest = slices.IndexFunc(listed, func(r Related) bool { return !r.Blocks() })
	}
	if len(listed) < maxRelated || oldest < 0 {
		return listed
	}
	return slices.Delete(listed, oldest, oldest+1)
}

func (x index) crowded(paymentID string, now time.Time) bool {
	var blocking int64
	for _, r := range x.Value.Payments {
		blocking += count(r.Blocks() && !r.expired(now) && r.PaymentID != paymentID)
	}
	return blocking >= maxRelated
}

// others lists the payments, of the index and of more, that bear on the one with that ID.
func (x index) others(paymentID string, now time.Time, more ...Related) []Related {
	return slices.DeleteFunc(slices.Concat(x.Value.Payments, more), func(r Related) bool {
		otherName := x.name != "" && r.Name != "" && r.Name[0] == x.name[0] && r.Name != x.name
		otherNode := x.byNode && x.node != "" && r.Node != "" && r.Node != x.node
		sameRoute := r.FarAbove && (x.node != "" && r.Node == x.node || x.domain != "" && r.Domain == x.domain)
		return r.PaymentID == paymentID || r.expired(now) || (x.writeOnly || otherName || otherNode) && !sameRoute
	})
}

// SendIndex finds the recent attempts of a send before it has an invoice.
type SendIndex struct{ index }

// SendIndexOf takes a draft with an account, a named payee, an amount as ordered and a comment.
func SendIndexOf(draft *Payment) SendIndex {
	indexes := indexesOf(draft)
	return SendIndex{indexes[slices.IndexFunc(indexes, func(x index) bool { return x.likeness == sameSend })]}
}

// Related lists the attempts, once the index is loaded.
func (x SendIndex) Related(now time.Time) []Related { return newestFirst(x.others("", now)) }

// ChangedSince reports whether the books have a later version of an index that was read before them.
func (b *Books) ChangedSince(read SendIndex) bool {
	return slices.ContainsFunc(b.indexes, func(x index) bool { return x.Key == read.Key && x.Version != read.Version })
}

// newestFirst also lists each payment once for each way in which it bears.
func newestFirst(related []Related) []Related {
	slices.SortFunc(related, func(a, b Related) int {
		return cmp.Or(b.Until.Compare(a.Until), strings.Compare(b.PaymentID, a.PaymentID), cmp.Compare(a.Bearing, b.Bearing))
	})
	return slices.CompactFunc(related, func(a, b Related) bool { return a.PaymentID == b.PaymentID && a.Bearing == b.Bearing })
}
