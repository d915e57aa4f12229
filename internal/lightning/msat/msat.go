// Package msat counts money in millisatoshis, the unit that Lightning uses.
package msat

import "fmt"

// Amount is a number of millisatoshis.
type Amount int64

const (
	// Sat is one satoshi.
	Sat Amount = 1000
	// Max is all the bitcoin there will ever be. Valid amounts are at most
	// Max, so a sum of up to four of them cannot overflow.
	Max Amount = 21_000_000 * 100_000_000 * Sat
)

// FromSats converts whole sats, refusing what is negative or above Max.
func FromSats(sats int64) (Amount, error) {
	if sats < 0 || sats > Max.SatsDown() {
		return 0, fmt.Errorf("%d is not between 0 and %d sats", sats, Max.SatsDown())
	}
	return Amount(sats) * Sat, nil
}

// Valid reports whether a is between zero and Max.
func (a Amount) Valid() bool { return a >= 0 && a <= Max }

// Plus adds valid amounts. It stops at Max, which is past every limit, so a
// total that is too large is refused and never wraps around.
func (a Amount) Plus(b Amount) Amount { return min(a+b, Max) }

// Minus subtracts valid amounts, and stops at zero.
func (a Amount) Minus(b Amount) Amount { return max(a-b, 0) }

// SatsUp rounds up, for what was spent.
func (a Amount) SatsUp() int64 { return int64((a + Sat - 1) / Sat) }

// SatsDown rounds down, for what is left.
func (a Amount) SatsDown() int64 { return int64(a / Sat) }
