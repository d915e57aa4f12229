package purchase

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// A token may lapse long before its invoice. So a retry pays the challenge of a
	// failed attempt only while that is young, or longer if its wallet has not
	// confirmed the failure.
	confirmedRetryTime   = 10 * time.Minute
	unconfirmedRetryTime = time.Hour
)

// nameOf names the order of a request with this call's body.
func (c *call) nameOf(r webRequest) string {
	if r.Method == http.MethodGet {
		return ledger.Digest(r.Method, r.URL, "") // A redirect can turn a POST into a GET.
	}
	return ledger.Digest(r.Method, r.URL, c.request.Body)
}

// owedFor returns the challenge of the order's payment, or nil if there is none or it was delivered.
func (c *call) owedFor(standing payment.Standing) (owed *credential, err error) {
	if standing.Answer != nil && standing.Answer.Hash != c.delivery.Value.Delivered && c.order.Challenge != nil {
		err = c.open(c.order.Record.Key, c.order.Challenge, &owed)
	}
	return owed, err
}

// offerToRetry returns the challenge of a failed attempt that may yet be paid,
// since a seller settles an invoice only once.
func (c *call) offerToRetry(standing payment.Standing) (*credential, *bolt11.Invoice, error) {
	challenges := c.order.Record.Value.Challenges
	challenged := slices.DeleteFunc(slices.Clone(standing.Failed), func(p *ledger.Payment) bool { return challenges[p.ID] == nil })
	failed, invoice := payment.InvoiceToRetry(challenged, c.Now())
	if failed == nil {
		return nil, nil, nil
	}
	retryTime := unconfirmedRetryTime
	if failed.Basis == ledger.FailedRecord || failed.Basis == ledger.WalletRefusal {
		retryTime = confirmedRetryTime
	}
	var offer credential
	if err := c.open(c.order.Record.Key, challenges[failed.ID], &offer); err != nil || c.Now().Sub(time.Unix(offer.MetAt, 0)) > retryTime {
		return nil, nil, err
	}
	return &offer, invoice, nil
}

func (c *call) buy(ctx context.Context, offer *credential, invoice *bolt11.Invoice) (Result, error) {
	options, usedUp := c.request.Options, c.order.UsedUp
	unpaid := Result{HTTPStatus: http.StatusPaymentRequired}
	switch price := payment.PriceOf(invoice, invoice.Amount).SatsUp(); {
	case c.request.BoughtOnly:
		unpaid.Note = "The server wants a new payment. Nothing more was paid."
		return unpaid, nil
	case usedUp != nil && usedUp.Hash == invoice.PaymentHash:
		return unpaid, fault.New(fault.Conflict, "The server asks for the invoice that payment %s has paid already. Nothing more was paid.", usedUp.ID)
	case invoice.Amount == 0:
		return Result{}, fault.New(fault.InvalidInvoice, "The server's invoice names no price. Nothing was paid.")
	case price > c.request.MaxSats:
		return Result{}, policy.Denied("maxSats", "The price is %d sats, above the maxSats of %d. Nothing was paid.", price, c.request.MaxSats)
	}
	if err := paidShelf.check(&c.allowance.Value, egress.LargestBody, c.Now()); err != nil {
		return Result{}, err
	}
	if !options.DryRun {
		if err := c.reserveRoom(ctx); err != nil {
			return Result{}, err
		}
	}
	if usedUp != nil {
		options.RepeatOf = cmp.Or(options.RepeatOf, usedUp.ID)
	}
	c.order.SealChallenge = func(at store.Key) []byte { return c.seal(at, offer) }
	receipt, err := c.Payments.Pay(ctx, c.caller, payment.Request{
		Options: options, Invoice: invoice, Amount: invoice.Amount, Payee: offer.Request.payee(), Purchase: true, Order: c.order,
	})
	bought, result, err := c.passFor(ctx, receipt, err)
	if bought == nil {
		return result, err
	}
	return c.deliverFirst(ctx, bought)
}

// deliverFirst goes straight to the seller, since a redirect may now lead to
// another, who would want to be paid again.
func (c *call) deliverFirst(ctx context.Context, bought *pass) (Result, error) {
	passes := append([]pass{*bought}, c.sparePasses(bought.Request)...)
	ended, err := c.exchange(ctx, task{To: bought.Request, Passes: passes, Owed: c.receipt.PaymentHash})
	return c.conclude(ctx, ended, err)
}

// passFor returns the order's credential if the receipt shows that its payment
// succeeded. Otherwise it returns the call's result.
func (c *call) passFor(ctx context.Context, receipt payment.Receipt, payErr error) (*pass, Result, error) {
	if receipt.Status == ledger.Pending && receipt.PaymentID != "" && !c.request.DryRun {
		receipt, payErr = c.awaitPayment(ctx, receipt)
	}
	c.receipt = &receipt
	result := Result{HTTPStatus: http.StatusPaymentRequired, Payment: &receipt}
	switch {
	case receipt.Status == "":
		return nil, Result{Budget: receipt.Budget}, payErr
	// A server that shows an invoice paid to somebody else must not get its preimage.
	case receipt.Status == ledger.Succeeded && !c.request.DryRun && (c.order.Challenge == nil || receipt.PaymentID == ""):
		return nil, Result{}, fault.New(fault.Conflict, "The server's invoice is one that this account paid for something else. Nothing was paid or shown to it.")
	case receipt.Status.Unresolved():
		result.Note = "The content is not fetched yet. Once the payment has succeeded, repeat this call with the same arguments. " + paidOnce
		return nil, result, nil
	case receipt.Status != ledger.Succeeded || c.request.DryRun:
		return nil, result, payErr
	case receipt.Preimage == nil:
		return nil, result, fault.New(fault.Conflict,
			"This was paid, but the wallet gave no preimage, without which the server will not answer. %s", buyAgain(receipt.PaymentID))
	}
	own := &pass{PaymentID: receipt.PaymentID, Preimage: *receipt.Preimage}
	if err := c.open(c.order.Record.Key, c.order.Challenge, &own.credential); err != nil {
		return nil, result, err
	}
	return own, result, nil
}

// awaitPayment lets another call finish paying, so that both collect one purchase.
func (c *call) awaitPayment(ctx context.Context, pending payment.Receipt) (payment.Receipt, error) {
	c.releaseRoom()
	for range polls(ctx) {
		p, err := ledger.Load(ctx, c.Store, c.caller.AccountID, pending.PaymentID)
		if err == nil && p.Status != ledger.Pending {
			return c.Payments.Repeat(ctx, c.caller, p)
		}
	}
	return pending, nil
}

func (c *call) reserveRoom(ctx context.Context) (err error) {
	if c.room == nil {
		c.room, err = c.Egress.Reserve(ctx, paidLimits)
	}
	return err
}

func (c *call) releaseRoom() {
	Job{room: c.room}.Release()
	c.room = nil
}
