// Package purchase buys what a server sells behind an L402 challenge.
package purchase

import (
	"context"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/l402"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

// Service buys. Each request is an order of the app that makes it.
type Service struct {
	Store    store.Store
	Keys     *vault.Keyring
	Egress   *egress.Guard
	Payments *payment.Engine
}

// Request asks for a URL that may want payment.
type Request struct {
	URL string
	// MaxSats is the highest price to pay, fees apart.
	MaxSats      int64
	Method, Body string
	WalletID     string
	DryRun       bool
	Memo         string
	// BoughtOnly uses a credential already paid for, and never starts a payment.
	BoughtOnly bool
}

// Fetch requests a URL, pays its L402 challenge if there is one, and
// requests it again. A repeat reuses the credential until the server rejects it
// with a new challenge. One call pays at most once.
func (s *Service) Fetch(ctx context.Context, caller *access.Caller, request Request) (Result, error) {
	asked, err := newWebRequest(request.Method, request.URL, request.Body)
	if err != nil {
		return Result{}, err
	}
	if _, err := msat.FromSats(request.MaxSats); err != nil {
		return Result{}, fault.New(fault.InvalidArgument, "The amount is out of range: %v.", err)
	}
	order := payment.NewOrder(caller, orderKind, asked.Method, asked.URL, request.Body)
	standing, err := s.Payments.Find(ctx, caller, order)
	if err != nil {
		return Result{}, err
	}
	earlier := standing.Answer

	var result Result
	var response *egress.Response
	if earlier == nil {
		response, err = asked.do(ctx, s.Egress, request.Body, "")
		result = describe(response)
	} else {
		receipt, repeatErr := s.Payments.Repeat(ctx, caller, earlier)
		result, response, err = s.redeem(ctx, order, request, asked, receipt, repeatErr)
		order.UsedUp = earlier
	}
	if err != nil || response == nil || request.BoughtOnly {
		return result, err
	}

	offer, invoice, err := challengeIn(response, earlier)
	if err != nil || offer == nil {
		return result, err
	}
	return s.buy(ctx, caller, order, request, asked, offer, invoice)
}

// challengeIn returns nil unless the server asks for a payment not yet made.
func challengeIn(response *egress.Response, paid *ledger.Payment) (*credential, *bolt11.Invoice, error) {
	rejected := paid != nil && response.Status == http.StatusUnauthorized
	if response.Status != http.StatusPaymentRequired && !rejected {
		return nil, nil, nil
	}
	challenge, err := l402.Parse(response.Header)
	if err != nil || challenge == nil {
		return nil, nil, err
	}
	invoice, err := bolt11.Decode(challenge.Invoice)
	if err != nil || paid != nil && invoice.PaymentHash == paid.Hash {
		return nil, nil, err
	}
	return &credential{Challenge: *challenge, Request: webRequest{Method: response.Method, URL: response.URL.String()}}, invoice, nil
}

func (s *Service) buy(ctx context.Context, caller *access.Caller, order *payment.Order, request Request, asked webRequest, offer *credential, invoice *bolt11.Invoice) (Result, error) {
	if invoice.Amount == 0 {
		return Result{}, fault.New(fault.InvalidInvoice, "The server's invoice names no price. Nothing was paid.")
	}
	if price := payment.PriceOf(invoice, invoice.Amount).SatsUp(); price > request.MaxSats {
		return Result{}, policy.Denied("maxSats", "The price is %d sats, above the maxSats of %d. Nothing was paid.", price, request.MaxSats)
	}
	order.SealChallenge = func(at store.Key) []byte { return s.seal(at, offer) }
	options := payment.Options{WalletID: request.WalletID, DryRun: request.DryRun, Memo: request.Memo}
	if order.UsedUp != nil {
		options.RepeatOf = order.UsedUp.ID
	}
	receipt, err := s.Payments.Pay(ctx, caller, payment.Request{
		Options: options, Invoice: invoice, Amount: invoice.Amount, Payee: offer.Request.payee(), Purchase: true, Order: order,
	})
	result, _, err := s.redeem(ctx, order, request, asked, receipt, err)
	return result, err
}

// redeem requests the URL with the order's credential, if the receipt shows
// that its payment succeeded. It returns the response if a challenge in it is
// one to answer.
func (s *Service) redeem(ctx context.Context, order *payment.Order, request Request, asked webRequest, receipt payment.Receipt, payErr error) (Result, *egress.Response, error) {
	result := Result{HTTPStatus: http.StatusPaymentRequired, Payment: &receipt}
	switch {
	case receipt.Status == "":
		return Result{Budget: receipt.Budget}, nil, payErr
	// A server that shows an invoice paid to somebody else must not get its preimage.
	case receipt.Status == ledger.Succeeded && !request.DryRun && (order.Challenge == nil || receipt.PaymentID == ""):
		return Result{}, nil, fault.New(fault.Conflict, "The server's invoice is one that this account paid for something else. Nothing was paid or shown to it.")
	case receipt.Status.Unresolved():
		result.Note = "The content is not fetched yet. Repeat this call, with the same arguments, once the payment has succeeded: it will not pay again."
		return result, nil, nil
	case receipt.Status != ledger.Succeeded || request.DryRun:
		return result, nil, payErr
	case receipt.Preimage == nil:
		return result, nil, fault.New(fault.Conflict,
			"This was paid, but the wallet gave no preimage, without which the server will not answer. Satchel will not pay for it again.")
	}

	bought, err := s.open(order.Record.Key, order.Challenge)
	if err != nil {
		return result, nil, err
	}
	response, binding, err := s.collect(ctx, order, bought, asked, request.Body, *receipt.Preimage)
	if err != nil {
		explained := fault.From(err)
		return result, nil, fault.New(explained.Code,
			"This is paid, but the content did not arrive. %s Repeat this call with the same arguments: it will not pay again.", explained.Message).Because(err)
	}
	result = describe(response, bought.Token)
	result.Payment = &receipt
	if !binding {
		return result, nil, nil
	}
	return result, response, nil
}
