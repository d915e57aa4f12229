package ledger

import (
	"slices"
	"time"
)

// Every commit writes the account's tally. So it also carries what would
// otherwise cost an ordinary payment a write or a condition for each index.

// sending is a PENDING payment, which bears on its twins without being in their indexes.
type sending struct {
	PaymentID string    `json:"id"`
	AppID     string    `json:"app"`
	At        time.Time `json:"at"`
	// Name and Node are as in Related.
	Name string `json:"name,omitempty"`
	Node string `json:"node,omitempty"`
	// Indexes are the digests of those that its twins read.
	Indexes []string `json:"in"`
}

// moveSending lists p, whose indexes are given, for as long as it is PENDING.
func (t *tally) moveSending(p *Payment, indexes []index) {
	t.Sending = slices.DeleteFunc(t.Sending, func(s sending) bool { return s.PaymentID == p.ID })
	if p.Status != Pending {
		return
	}
	s := sending{PaymentID: p.ID, AppID: p.AppID(), At: p.StartedAt}
	for _, x := range indexes {
		if x.likeness == sameAmountAndPayee {
			s.Indexes = append(s.Indexes, x.digest())
		}
		if x.byNode {
			s.Name, s.Node = x.name, x.node
		}
	}
	t.Sending = append(t.Sending, s)
}

// sendingIn lists the PENDING payments that belong with an index.
func (t *tally) sendingIn(x index) (related []Related) {
	for _, s := range t.Sending {
		if slices.Contains(s.Indexes, x.digest()) {
			related = append(related, Related{PaymentID: s.PaymentID, AppID: s.AppID, Bearing: Sending, Name: s.Name, Node: s.Node, At: s.At})
		}
	}
	return related
}

func (t *tally) sendingIDs() (paymentIDs []string) {
	for _, s := range t.Sending {
		paymentIDs = append(paymentIDs, s.PaymentID)
	}
	return paymentIDs
}

// listed sums up the entries in all of an account's indexes of one likeness.
type listed struct {
	// Endless counts those with no Until, and Until is the latest that any has had.
	Endless int       `json:"endless,omitempty"`
	Until   time.Time `json:"until,omitzero"`
}

// none reports whether no entry counts any longer, so that a stale read of an index misses nothing.
func (l listed) none(now time.Time) bool { return l.Endless == 0 && !now.Before(l.Until) }

// move follows one index from its entries before a commit to those after.
func (l *listed) move(before, after []Related) {
	for _, r := range before {
		if r.Until.IsZero() {
			l.Endless--
		}
	}
	for _, r := range after {
		if r.Until.IsZero() {
			l.Endless++
		} else if r.Until.After(l.Until) {
			l.Until = r.Until
		}
	}
}
