package address

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// Quote is an invoice from a lightning address.
type Quote struct {
	Address     string    `json:"address"`
	Bolt11      string    `json:"bolt11"`
	PaymentHash string    `json:"paymentHash"`
	AmountSats  int64     `json:"amountSats"`
	ExpiresAt   time.Time `json:"expiresAt"`
	// VerifyURL is the LUD-21 URL of another domain's invoice, if it has one.
	VerifyURL string `json:"-"`
	// SuccessAction is for whoever pays the invoice, once it is paid.
	SuccessAction *lnurl.SuccessAction `json:"-"`
	// FixedPrice means that the payee took only this amount.
	FixedPrice bool `json:"-"`
}

// GetInvoice gets an invoice from an address or an LNURL of any domain.
// amountSats may be zero for a link with one fixed price.
func (s *Service) GetInvoice(ctx context.Context, address string, amountSats int64, comment string) (Quote, error) {
	target, err := lnurl.Parse(address)
	if err != nil {
		return Quote{}, err
	}
	var amount msat.Amount
	if amountSats != 0 {
		if amount, err = wallet.CheckAmount(amountSats); err != nil {
			return Quote{}, err
		}
	}
	if comment, err = wallet.CheckText("comment", comment); err != nil {
		return Quote{}, err
	}
	quote := Quote{Address: target.String(), AmountSats: amountSats}
	// An instance may be unable to dial itself: its own address is often private.
	// Names that no account can have, such as the sandbox's shop, are served elsewhere.
	if username, err := s.username(quote.Address); err == nil && target.Name != "" {
		if amount == 0 {
			return Quote{}, fault.New(fault.InvalidArgument, "amountSats is required, since this payee has no fixed price.")
		}
		made, err := s.mint(ctx, username, amount, comment)
		if err != nil {
			return Quote{}, err
		}
		quote.Bolt11, quote.PaymentHash, quote.ExpiresAt = made.Bolt11, made.PaymentHash, made.ExpiresAt
		return quote, nil
	}
	minted, err := s.LNURL.Invoice(ctx, target, amount, comment)
	if err != nil {
		return Quote{}, err
	}
	invoice := minted.Invoice
	if !s.Now().Before(invoice.ExpiresAt()) {
		return Quote{}, fault.New(fault.UpstreamFailed, "%s returned an invoice that has already expired.", target.Host())
	}
	quote.Bolt11, quote.PaymentHash, quote.ExpiresAt, quote.FixedPrice = invoice.Text, invoice.PaymentHash, invoice.ExpiresAt(), minted.FixedPrice
	quote.AmountSats, quote.VerifyURL, quote.SuccessAction = invoice.Amount.SatsUp(), minted.VerifyURL, minted.SuccessAction
	return quote, nil
}
