package nwcwallet

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// maxSearchPages bounds the requests that one search of its history costs a wallet.
const maxSearchPages = 5

var errNoInvoice = fault.New(fault.NotFound, "The wallet has no invoice of its own with that payment hash.")

func (r remote) FindInvoice(ctx context.Context, paymentHash string) (wallet.Record, error) {
	tx, err := r.client.Lookup(ctx, paymentHash)
	if saysNotFound(err) {
		return wallet.Record{}, errNoInvoice
	}
	if err != nil {
		return wallet.Record{}, err
	}
	if !isIncoming(tx, paymentHash) {
		// It answered with another record, or with the paying side of a payment to itself.
		listed, err := r.searchIncoming(ctx, paymentHash, time.Time{})
		if fault.Is(err, fault.Forbidden) {
			err = errNoInvoice
		}
		return listed, err
	}
	if tx.State == "" && !tx.SettledAt.IsZero() {
		paid, err := r.confirmPaid(ctx, tx, paymentHash)
		if err != nil {
			return wallet.Record{}, err
		}
		if !paid {
			tx.State = nwc.Pending
		}
	}
	return classify(tx, fromLookup), nil
}

// confirmPaid is for wallets without states, which date an invoice's failure as
// its settlement, preimage and all. Only their list of paid invoices tells the two apart.
func (r remote) confirmPaid(ctx context.Context, tx nwc.Transaction, paymentHash string) (bool, error) {
	var until time.Time
	if !tx.CreatedAt.IsZero() {
		until = slices.MaxFunc([]time.Time{tx.CreatedAt, tx.SettledAt}, time.Time.Compare).Add(time.Second)
	}
	switch listed, err := r.searchIncoming(ctx, paymentHash, until); {
	case fault.Is(err, fault.NotFound):
		return false, nil
	case fault.Is(err, fault.Forbidden) && r.now().Before(tx.ExpiresAt):
		return true, nil // Invoices fail by expiring, and this one has not.
	default:
		return listed.State == wallet.Settled, err
	}
}

func isIncoming(tx nwc.Transaction, paymentHash string) bool {
	return tx.Direction == nwc.Incoming && tx.Hash() == paymentHash
}

// searchIncoming looks through the newest paid invoices up to a time, if one is given.
func (r remote) searchIncoming(ctx context.Context, paymentHash string, until time.Time) (wallet.Record, error) {
	filter := nwc.Filter{Direction: nwc.Incoming, Until: until}
	for range maxSearchPages {
		page, err := r.client.Transactions(ctx, filter)
		if err != nil {
			return wallet.Record{}, err
		}
		if i := slices.IndexFunc(page, func(tx nwc.Transaction) bool { return isIncoming(tx, paymentHash) }); i >= 0 {
			return classify(page[i], fromList), nil
		}
		if len(page) < nwc.MaxPage {
			break
		}
		filter.Offset += len(page)
	}
	return wallet.Record{}, errNoInvoice
}
