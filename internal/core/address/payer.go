package address

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	minSendable = msat.Sat
	maxSendable = 100_000_000 * msat.Sat

	apiPath = "/api/lud16/"
)

// PayRequest is the first answer of LUD-06.
type PayRequest struct {
	Tag            string `json:"tag"`
	Callback       string `json:"callback"`
	MinSendable    int64  `json:"minSendable" doc:"Millisats"`
	MaxSendable    int64  `json:"maxSendable" doc:"Millisats"`
	Metadata       string `json:"metadata"`
	CommentAllowed int    `json:"commentAllowed"`
}

// PayRequest describes an address to a wallet that wants to pay it.
func (s *Service) PayRequest(ctx context.Context, username string) (PayRequest, error) {
	payee, _, err := s.payable(ctx, username)
	if err != nil {
		return PayRequest{}, err
	}
	return PayRequest{
		Tag: "payRequest", Callback: s.Endpoint + apiPath + payee.Username + "/cb", Metadata: s.metadata(payee.Username),
		MinSendable: int64(minSendable), MaxSendable: int64(maxSendable), CommentAllowed: wallet.MaxTextLength,
	}, nil
}

// Callback is the second answer of LUD-06, with the URL of LUD-21.
type Callback struct {
	PR     string   `json:"pr"`
	Routes []string `json:"routes" doc:"Always empty"`
	Verify string   `json:"verify"`
	// Address is the one that gave the invoice.
	Address string `json:"-"`
}

// RequestInvoice gets an invoice from the wallet behind an address.
func (s *Service) RequestInvoice(ctx context.Context, username string, amountMsat int64, comment string) (Callback, error) {
	comment, err := wallet.CheckText("comment", comment)
	if err != nil {
		return Callback{}, err
	}
	made, err := s.mint(ctx, username, msat.Amount(amountMsat), comment)
	if err != nil {
		return Callback{}, err
	}
	return Callback{
		PR: made.Bolt11, Routes: []string{}, Address: s.address(made.Username),
		Verify: s.Endpoint + apiPath + made.Username + "/verify/" + made.PaymentHash,
	}, nil
}

func (s *Service) mint(ctx context.Context, username string, amount msat.Amount, comment string) (invoice.Invoice, error) {
	payee, w, err := s.payable(ctx, username)
	if err != nil {
		return invoice.Invoice{}, err
	}
	if amount < minSendable || amount > maxSendable {
		return invoice.Invoice{}, fault.New(fault.InvalidArgument, "The amount must be from %d to %d millisats (%d to %d sats).", minSendable, maxSendable, minSendable.SatsUp(), maxSendable.SatsDown())
	}
	surplus, err := s.allowInvoice(ctx, w.ID)
	if err != nil {
		return invoice.Invoice{}, err
	}
	// Many payers still check the hash, and some wallets want the text behind it.
	metadata := s.metadata(payee.Username)
	hash := sha256.Sum256([]byte(metadata))
	made, err := s.Incoming.MakeForAddress(ctx, invoice.AddressRequest{
		InvoiceRequest: wallet.InvoiceRequest{Amount: amount, Description: metadata, DescriptionHash: hex.EncodeToString(hash[:])},
		AccountID:      payee.AccountID, Wallet: w, Username: payee.Username, Comment: comment, Surplus: surplus,
	})
	if err != nil {
		return invoice.Invoice{}, forStrangers(err)
	}
	return made, nil
}

// Verification is the answer of LUD-21.
type Verification struct {
	Status   string  `json:"status"`
	Settled  bool    `json:"settled"`
	Preimage *string `json:"preimage"`
	PR       string  `json:"pr"`
}

// Verify says whether an invoice of this address was paid. It knows of no other
// invoice of the wallet, and still answers after the address has stopped.
func (s *Service) Verify(ctx context.Context, username, paymentHash string) (Verification, error) {
	paymentHash, err := wallet.CheckHash(paymentHash)
	if err != nil {
		return Verification{}, err
	}
	payee, err := s.find(ctx, username)
	if err != nil {
		return Verification{}, err
	}
	if payee.Exists() {
		issued, found, err := s.Incoming.Verify(ctx, payee.Value.AccountID, payee.Value.Username, paymentHash)
		if err != nil {
			return Verification{}, forStrangers(err)
		}
		if found {
			return Verification{Status: "OK", Settled: issued.Settled, Preimage: issued.Preimage, PR: issued.Bolt11}, nil
		}
	}
	return Verification{}, fault.New(fault.NotFound, "%s issued no invoice with that payment hash.", s.address(payee.Value.Username))
}

// payable gives one answer for an address that never was, is gone or is stopped.
func (s *Service) payable(ctx context.Context, username string) (claim, account.Wallet, error) {
	record, err := s.find(ctx, username)
	if err != nil {
		return claim{}, account.Wallet{}, err
	}
	if inUse(record) {
		owner := account.At(record.Value.AccountID)
		if err := store.Load(ctx, s.Store, owner); err != nil {
			return claim{}, account.Wallet{}, err
		}
		if record.Value.status(&owner.Value) == Active {
			return record.Value, *owner.Value.Wallet(record.Value.WalletID), nil
		}
	}
	return claim{}, account.Wallet{}, s.notFound(record.Value.Username)
}

func (s *Service) metadata(username string) string {
	address := s.address(username)
	metadata, _ := json.Marshal([][2]string{{"text/plain", "Payment to " + address}, {"text/identifier", address}}) // Strings always encode.
	return string(metadata)
}

// forStrangers keeps the wallet's own words, and the names of its relays, from
// people who know only the address.
func forStrangers(err error) error {
	if fault.Is(err, fault.Internal) {
		return err
	}
	return fault.New(fault.WalletUnavailable, "The wallet behind this address is offline, or would not do this. Try again later.").Because(err)
}
