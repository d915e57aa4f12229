package invoice

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	maxExpirySeconds   = 7 * 24 * 60 * 60
	maxReferenceLength = 200
)

// Request asks for an invoice.
type Request struct {
	// WalletID is empty for the caller's default.
	WalletID   string
	AmountSats int64
	// Fiat takes the place of AmountSats.
	Fiat        price.Asked
	Description string
	// Reference is the caller's own, and is not shown to the payer.
	Reference string
	// ExpiresInSeconds is zero for the wallet's default.
	ExpiresInSeconds int64
}

// Make gets an invoice from one of the caller's wallets, and starts to watch it.
func (s *Service) Make(ctx context.Context, c *access.Caller, request Request) (Invoice, error) {
	description, err := wallet.CheckText("description", request.Description)
	if err != nil {
		return Invoice{}, err
	}
	reference, err := checkReference(request.Reference)
	if err != nil {
		return Invoice{}, err
	}
	if request.ExpiresInSeconds < 0 || request.ExpiresInSeconds > maxExpirySeconds {
		return Invoice{}, fault.New(fault.InvalidArgument, "expiresInSeconds must be between 1 and %d.", maxExpirySeconds).
			Plainly("Choose the time to pay from the list.")
	}
	w, err := c.Wallet(request.WalletID)
	if err != nil {
		return Invoice{}, err
	}
	amount, fiat, err := s.amountOf(ctx, c, request)
	if err != nil {
		return Invoice{}, err
	}
	asked := wallet.InvoiceRequest{Amount: amount, Description: description, ExpirySeconds: request.ExpiresInSeconds}
	return s.issue(ctx, w, asked, stored{AccountID: c.AccountID, Description: description, Reference: reference, Fiat: fiat})
}

// amountOf returns what a request asks for, in sats and, where that is known, in fiat.
func (s *Service) amountOf(ctx context.Context, c *access.Caller, request Request) (msat.Amount, price.Money, error) {
	sats := request.AmountSats
	fiat, err := request.Fiat.Parse(sats)
	if fiat.Known() {
		sats, err = s.Prices.Sats(ctx, c.AccountID, fiat)
	} else if err == nil && sats == 0 {
		err = fault.New(fault.InvalidArgument, "amountSats is required, or fiatAmount with currency.")
	}
	if err != nil {
		return 0, fiat, err
	}
	amount, err := wallet.CheckAmount(sats)
	if err == nil && !fiat.Known() {
		if rate, ok := s.Prices.Soon(ctx, c.AccountID, c.Account.Value.Currency)(); ok {
			fiat = rate.Value(amount)
		}
	}
	return amount, fiat, err
}

func checkReference(text string) (string, error) {
	if text = strings.TrimSpace(text); utf8.RuneCountInString(text) > maxReferenceLength {
		return "", fault.New(fault.InvalidArgument, "The reference is longer than %d characters.", maxReferenceLength)
	}
	return redact.Text(text), nil
}

// AddressRequest is a payer's request to a lightning address, already checked.
type AddressRequest struct {
	wallet.InvoiceRequest
	AccountID, Username, Comment string
	Wallet                       account.Wallet
	// Surplus marks one of a flood, which is soon dropped unless it is paid.
	Surplus bool
}

// MakeForAddress is Make for a payer.
func (s *Service) MakeForAddress(ctx context.Context, r AddressRequest) (Invoice, error) {
	return s.issue(ctx, r.Wallet, r.InvoiceRequest, stored{AccountID: r.AccountID, Username: r.Username, Comment: r.Comment, Surplus: r.Surplus})
}

// issue returns no invoice that it has not stored, so none is paid unwatched.
func (s *Service) issue(ctx context.Context, w account.Wallet, request wallet.InvoiceRequest, i stored) (Invoice, error) {
	minted, err := s.Wallets.Mint(ctx, i.AccountID, w, request)
	if err != nil {
		return Invoice{}, err
	}
	i.WalletID, i.Bolt11, i.PaymentHash, i.Amount = w.ID, minted.Text, minted.PaymentHash, minted.Amount
	i.CreatedAt, i.IssuedAt, i.ExpiresAt = s.now(), minted.CreatedAt, minted.ExpiresAt()
	err = store.Retry(ctx, func() error {
		record, watch := recordAt(i.AccountID, i.PaymentHash), watchAt(i.AccountID, w.ID)
		if err := store.Load(ctx, s.Store, record, watch); err != nil {
			return err
		}
		if record.Exists() {
			return fault.New(fault.UpstreamFailed, "The wallet returned a payment hash that it had used before.")
		}
		return s.commit(ctx, record, i, s.wake(watch, &i))
	})
	if err != nil {
		return Invoice{}, err
	}
	s.Listener.listen(i.AccountID, w, i.ExpiresAt)
	return i.view(s.Now()), nil
}

func (s *Service) now() time.Time { return s.Now().UTC() }
