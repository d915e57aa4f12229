package payment

import (
	"context"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/l402"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// L402Request asks for a URL that may want payment.
type L402Request struct {
	URL string
	// MaxSats is the highest price to pay, fees apart.
	MaxSats      int64
	Method, Body string
	WalletID     string
	DryRun       bool
	// BoughtOnly uses a credential already paid for, and never starts a payment.
	BoughtOnly bool
}

// FetchL402 requests a URL, pays its L402 challenge if there is one, and
// requests it again. A repeat reuses the credential until the server rejects it
// with a new challenge. One call pays at most once.
func (e *Engine) FetchL402(ctx context.Context, caller *access.Caller, request L402Request) (L402Result, error) {
	asked, err := newWebRequest(request.Method, request.URL, request.Body)
	if err != nil {
		return L402Result{}, err
	}
	if _, err := amountOf(request.MaxSats); err != nil {
		return L402Result{}, err
	}
	t := ticketAt(caller, purchaseKind, asked.Method, asked.URL, request.Body)
	earlier, err := e.holderOf(ctx, caller, t)
	if err != nil {
		return L402Result{}, err
	}

	var result L402Result
	var response *egress.Response
	if earlier == nil {
		response, err = asked.do(ctx, e.Egress, request.Body, "")
		result = describe(response)
	} else {
		receipt, repeatErr := e.repeat(ctx, caller, earlier)
		result, response, err = e.redeem(ctx, t, request, asked, receipt, repeatErr)
		t.usedUp = earlier.ID
	}
	if err != nil || response == nil || request.BoughtOnly {
		return result, err
	}

	offer, invoice, err := challengeIn(response, earlier)
	if err != nil || offer == nil {
		return result, err
	}
	return e.buy(ctx, caller, t, request, asked, offer, invoice)
}

// challengeIn returns nil unless the server asks for a payment not yet made.
func challengeIn(response *egress.Response, paid *payment) (*purchase, *bolt11.Invoice, error) {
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
	return &purchase{Challenge: *challenge, Request: webRequest{Method: response.Method, URL: response.URL.String()}}, invoice, nil
}

func (e *Engine) buy(ctx context.Context, caller *access.Caller, t *ticket, request L402Request, asked webRequest, offer *purchase, invoice *bolt11.Invoice) (L402Result, error) {
	if invoice.Amount == 0 {
		return L402Result{}, fault.New(fault.InvalidInvoice, "The server's invoice names no price. Nothing was paid.")
	}
	if price := priceOf(invoice, invoice.Amount).SatsUp(); price > request.MaxSats {
		return L402Result{}, policy.Denied("maxSats", "The price is %d sats, above the maxSats of %d. Nothing was paid.", price, request.MaxSats)
	}
	t.challenge = e.sealPurchase(t.record.Key, offer)
	receipt, err := e.spend(ctx, caller, order{
		invoice: invoice, amount: invoice.Amount, payee: offer.Request.payee(),
		walletID: request.WalletID, dryRun: request.DryRun, ticket: t,
	})
	// A server that shows an invoice paid to somebody else must not get its preimage.
	if receipt.Status == Succeeded && !request.DryRun && (receipt.PaymentID == "" || receipt.PaymentID != t.record.Value.PaymentID) {
		return L402Result{}, fault.New(fault.Conflict, "The server's invoice is one that this account paid for something else. Nothing was paid or shown to it.")
	}
	result, _, err := e.redeem(ctx, t, request, asked, receipt, err)
	return result, err
}

// redeem requests the URL with the ticket's credential, if the receipt shows
// that its payment succeeded. It returns the response if a challenge in it is
// one to answer.
func (e *Engine) redeem(ctx context.Context, t *ticket, request L402Request, asked webRequest, receipt Receipt, payErr error) (L402Result, *egress.Response, error) {
	result := L402Result{HTTPStatus: http.StatusPaymentRequired, Payment: &receipt}
	switch {
	case receipt.Status == "":
		return L402Result{Budget: receipt.Budget}, nil, payErr
	case receipt.Status.Unresolved():
		result.Note = "The content is not fetched yet. Repeat this call, with the same arguments, once the payment has succeeded: it will not pay again."
		return result, nil, nil
	case receipt.Status != Succeeded || request.DryRun:
		return result, nil, payErr
	case receipt.Preimage == nil:
		return result, nil, fault.New(fault.Conflict,
			"This was paid, but the wallet gave no preimage, without which the server will not answer. Satchel will not pay for it again.")
	}

	bought, err := e.openPurchase(t.record, receipt.PaymentID)
	if err != nil {
		return result, nil, err
	}
	response, binding, err := e.collect(ctx, t, bought, asked, request.Body, *receipt.Preimage)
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
