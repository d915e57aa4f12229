package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Order is what someone wanted paid: a payment hash, an idempotency key or a
// purchase. It takes a new attempt only while all that it has are FAILED.
type Order struct {
	// Attempts are payment IDs, oldest first: the latest attempt, and those
	// before it that could yet turn out to have paid.
	Attempts []string `json:"attempts,omitempty"`
	// Made counts all the attempts that a payment hash has had.
	Made int `json:"made,omitempty"`

	// Source is where the invoice of a payment hash came from, if Satchel fetched it for an app.
	Source *Source `json:"source,omitempty"`
	// Arguments is a digest of what an idempotency key was first used with.
	Arguments string `json:"arguments,omitempty"`
	// Amount is what an order in fiat came to when it was first made.
	Amount msat.Amount `json:"amountMsat,omitempty"`
	// Payees has, for each of a key's Attempts that something else made, where the key got that invoice.
	// Such a payment may be another app's.
	Payees map[string]Payee `json:"payees,omitempty"`
	// Challenges are a purchase's, sealed, by attempt.
	Challenges map[string][]byte `json:"challenges,omitempty"`
	// Owed is an undelivered purchase that Attempts repeat. It answers the order while they are all FAILED.
	Owed string `json:"owed,omitempty"`
	// Via names the purchases that have led to this one's request and may not be done with it. The last paid last.
	Via []string `json:"via,omitempty"`
}

// Source is the request to an address that gave an invoice.
type Source struct {
	// Invoice is a digest of the invoice's text, since another can have the same hash.
	Invoice   string    `json:"invoice"`
	Payee     Payee     `json:"payee"`
	Comment   string    `json:"comment,omitempty"`
	KeepUntil time.Time `json:"keepUntil"`
}

// DropAfter lets the store forget an invoice that was fetched and never tried.
func (o *Order) DropAfter() time.Time {
	if o.Source == nil || len(o.Attempts) > 0 {
		return time.Time{}
	}
	return o.Source.KeepUntil
}

// HashOrderAt returns the order of a payment hash, which the whole account shares.
func HashOrderAt(accountID, paymentHash string) *store.Record[Order] {
	return OrderAt(accountID, "hash#"+paymentHash)
}

// AppOrderAt returns one of an app's own orders. name is a Digest.
func AppOrderAt(accountID, kind, appID, name string) *store.Record[Order] {
	return OrderAt(accountID, kind+"#"+appID+"#"+name)
}

// OrderAt returns an order by its sort key, not yet loaded.
func OrderAt(accountID, sort string) *store.Record[Order] {
	return store.At[Order](keyOf(accountID, sort))
}

// OtherAttempts reads the attempts of orders other than own, oldest first. Of
// own it needs only the AccountID.
func OtherAttempts(ctx context.Context, s store.Store, own *Payment, orders ...*store.Record[Order]) ([]*Payment, error) {
	wanted, skip := slices.Clone(own.EarlierAttempts), []string{own.ID}
	for _, order := range orders {
		wanted = append(wanted, order.Value.Attempts...)
	}
	var attempts []*Payment
	for len(wanted) > 0 {
		wanted = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(wanted))), func(id string) bool { return slices.Contains(skip, id) })
		loaded, err := LoadAll(ctx, s, own.AccountID, wanted)
		if err != nil {
			return nil, err
		}
		attempts, skip, wanted = append(loaded, attempts...), slices.Concat(skip, wanted), nil
		for _, p := range loaded {
			wanted = append(wanted, p.EarlierAttempts...)
		}
	}
	return attempts, nil
}
