package nwcwallet

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// maxSearchPages bounds the requests that one pass through its history costs a wallet.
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
	return classifyInvoice(tx, fromLookup), nil
}

// classifyInvoice adds the expiry, from the invoice itself if the record has it.
func classifyInvoice(tx nwc.Transaction, from source) wallet.Record {
	record := classify(tx, from)
	record.ExpiresAt = tx.ExpiresAt
	if invoice, err := bolt11.Decode(tx.Invoice); err == nil && invoice.PaymentHash == record.PaymentHash {
		record.ExpiresAt = invoice.ExpiresAt()
	}
	return record
}

func (r remote) PaidInvoices(ctx context.Context, since time.Time, page int) (paid []wallet.Record, more bool, err error) {
	// A wallet may date its record a little before the invoice.
	filter := nwc.Filter{Direction: nwc.Incoming, From: since.Add(-time.Minute), Offset: page * nwc.MaxPage}
	listed, err := r.client.Transactions(ctx, filter)
	for _, tx := range listed {
		if record := classify(tx, fromList); record.Direction == wallet.Incoming && record.State == wallet.Settled {
			paid = append(paid, record)
		}
	}
	return paid, len(listed) >= nwc.MaxPage, err
}

func (r remote) PaidHints(ctx context.Context) <-chan string { return r.client.Received(ctx) }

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
			return classifyInvoice(page[i], fromList), nil
		}
		if len(page) < nwc.MaxPage {
			break
		}
		filter.Offset += len(page)
	}
	return wallet.Record{}, errNoInvoice
}
