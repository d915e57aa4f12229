package wallet

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// maxSearchPages bounds the requests that one lookup costs a wallet.
const maxSearchPages = 5

// InvoiceStatus says whether a wallet's own invoice has been paid.
type InvoiceStatus struct {
	WalletID    string     `json:"walletId"`
	PaymentHash string     `json:"paymentHash"`
	Settled     bool       `json:"settled"`
	Preimage    *string    `json:"preimage" doc:"Null unless settled, and for wallets that give none"`
	SettledAt   *time.Time `json:"settledAt"`
}

// Lookup asks one of the caller's wallets about an invoice that it issued.
func (s *Service) Lookup(ctx context.Context, c *access.Caller, walletID, paymentHash string) (InvoiceStatus, error) {
	paymentHash, err := CheckHash(paymentHash)
	if err != nil {
		return InvoiceStatus{}, err
	}
	w, err := c.Wallet(walletID)
	if err != nil {
		return InvoiceStatus{}, err
	}
	return s.Received(ctx, c.AccountID, w, paymentHash)
}

// CheckHash returns a caller's paymentHash in its clean form.
func CheckHash(text string) (string, error) {
	hash, ok := bolt11.CleanHash(text)
	if !ok {
		return "", fault.New(fault.InvalidArgument, "paymentHash must be 64 hex digits. decode_invoice gives an invoice's hash.")
	}
	return hash, nil
}

// Received is Lookup for a wallet that the caller has already been allowed.
func (s *Service) Received(ctx context.Context, accountID string, w account.Wallet, paymentHash string) (InvoiceStatus, error) {
	remote, err := s.Open(accountID, w)
	if err != nil {
		return InvoiceStatus{}, err
	}
	tx, err := s.findIncoming(ctx, remote, paymentHash)
	if err != nil {
		return InvoiceStatus{}, err
	}
	seen := judge(tx)
	return InvoiceStatus{WalletID: w.ID, PaymentHash: paymentHash, Settled: seen.Settled, Preimage: seen.Preimage, SettledAt: seen.SettledAt}, nil
}

func (s *Service) findIncoming(ctx context.Context, remote *nwc.Wallet, paymentHash string) (nwc.Transaction, error) {
	errNoInvoice := fault.New(fault.NotFound, "This wallet has no invoice of its own with that payment hash. For money that was sent, use wallet_payment_status.")
	tx, err := remote.Lookup(ctx, paymentHash)
	if refusal, ok := errors.AsType[*nwc.WalletError](err); ok && saysNotFound(refusal) {
		return tx, errNoInvoice
	}
	if err != nil {
		return tx, err
	}
	if !isIncoming(tx, paymentHash) {
		// It answered with another record, or with the paying side of a payment to itself.
		listed, found, err := search(ctx, remote, paymentHash, nwc.Filter{})
		if !found && (err == nil || fault.Is(err, fault.Forbidden)) {
			return tx, errNoInvoice
		}
		return listed, err
	}
	if tx.State != "" || tx.SettledAt.IsZero() {
		return tx, nil
	}
	// A wallet without states also dates an invoice's failure as its settlement,
	// preimage and all. Only its list of paid invoices tells them apart.
	filter := nwc.Filter{}
	if !tx.CreatedAt.IsZero() {
		filter.Until = later(tx.CreatedAt, tx.SettledAt).Add(time.Second)
	}
	listed, found, err := search(ctx, remote, paymentHash, filter)
	switch {
	case found && judge(listed).Settled:
		return tx, nil
	case fault.Is(err, fault.Forbidden) && s.Now().Before(tx.ExpiresAt):
		return tx, nil // Invoices fail by expiring, and this one has not.
	}
	tx.State = nwc.Pending
	return tx, err
}

// saysNotFound allows for wallets that say it only in words.
func saysNotFound(refusal *nwc.WalletError) bool {
	words := strings.ToLower(refusal.Message)
	return refusal.Code == nwc.CodeNotFound || strings.Contains(words, "not found") || strings.Contains(words, "no such")
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func isIncoming(tx nwc.Transaction, paymentHash string) bool {
	return tx.Direction == nwc.Incoming && tx.Hash() == paymentHash
}

// search looks through the newest incoming payments that the filter selects.
func search(ctx context.Context, remote *nwc.Wallet, paymentHash string, filter nwc.Filter) (nwc.Transaction, bool, error) {
	filter.Direction = nwc.Incoming
	for range maxSearchPages {
		page, err := remote.Transactions(ctx, filter)
		if i := slices.IndexFunc(page, func(tx nwc.Transaction) bool { return isIncoming(tx, paymentHash) }); i >= 0 {
			return page[i], true, nil
		}
		if err != nil || len(page) < nwc.MaxPage {
			return nwc.Transaction{}, false, err
		}
		filter.Offset += len(page)
	}
	return nwc.Transaction{}, false, nil
}
