package wallet

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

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
	record, err := remote.FindInvoice(ctx, paymentHash)
	if fault.Is(err, fault.NotFound) {
		err = fault.New(fault.NotFound, "This wallet has no invoice of its own with that payment hash. For money that was sent, use wallet_payment_status.")
	}
	if err != nil {
		return InvoiceStatus{}, err
	}
	seen := transactionOf(record)
	return InvoiceStatus{WalletID: w.ID, PaymentHash: paymentHash, Settled: seen.Settled, Preimage: seen.Preimage, SettledAt: seen.SettledAt}, nil
}
