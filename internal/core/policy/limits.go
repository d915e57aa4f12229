package policy

import (
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// Period is a rolling span of time that a limit covers.
type Period int

// The periods are 24 hours, 7 days and 30 days.
const (
	Day Period = iota
	Week
	Month
)

// Periods lists them, shortest first.
var Periods = [...]Period{Day, Week, Month}

// String is the period's adjective, as in "the weekly limit".
func (p Period) String() string { return [...]string{"daily", "weekly", "monthly"}[p] }

// Field is the name of the period's limit in the API.
func (p Period) Field() string { return p.String() + "LimitSats" }

// Span is the period's length in words.
func (p Period) Span() string { return [...]string{"24 hours", "7 days", "30 days"}[p] }

// Limits are the most sats that may be spent in each Period. Zero is no limit.
type Limits [len(Periods)]int64

// Check refuses a limit that is no amount of bitcoin.
func (l Limits) Check() error {
	for _, p := range Periods {
		if _, err := msat.FromSats(l[p]); err != nil {
			return fault.New(fault.InvalidArgument, "The %s limit %v.", p, err)
		}
	}
	return nil
}

// Loosens reports whether l allows more than old in any period.
func (l Limits) Loosens(old Limits) bool {
	for _, p := range Periods {
		if LimitLoosened(l[p], old[p]) {
			return true
		}
	}
	return false
}
