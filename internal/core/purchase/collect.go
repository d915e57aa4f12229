package purchase

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const paidOnce = "Until the content has been returned whole, a repeat does not pay again."

func buyAgain(paymentID string) string {
	return fmt.Sprintf("A repeat of this call does not pay again. Only if the user wants to pay a second time, add repeatOf: %q.", paymentID)
}

// conclude turns an exchange, or the failure to get one, into the call's result.
func (c *call) conclude(ctx context.Context, e exchange, err error) (Result, error) {
	var result Result
	// The receipt can wait on the wallet, and nothing may wait once the answer counts as delivered.
	receipt := c.receiptOf(ctx, e.PaymentID)
	if err == nil && e.State == answered {
		result, err = c.collect(ctx, e)
	}
	result.Payment = receipt
	advice, links := "This call paid nothing.", ""
	if !result.delivered && !e.underWay(c.Now()) {
		links = c.whereLinksAre(ctx, e.PaymentID)
	}
	again := links + buyAgain(e.PaymentID)
	if e.Owed != "" {
		advice = "This is paid for. " + again
	} else {
		advice = links + advice
	}

	switch {
	case err != nil:
		explained := *fault.From(err)
		explained.Message += " " + advice
		return result, explained.Because(err)
	case e.State == refused, e.Owed != "" && result.HTTPStatus == http.StatusPaymentRequired:
		result.HTTPStatus = http.StatusPaymentRequired
		return result, fault.New(fault.PossibleDuplicate,
			"This was paid and not delivered: the server refused the credential, and wants a new payment. %s", again)
	case e.underWay(c.Now()) && e.Owed == "":
		result.Pending = true
		result.Note = "The server has up to three minutes to answer a credential that was bought earlier. " + advice +
			" Repeat it with the same arguments to collect the answer. If the server refuses the credential and asks for a payment, that repeat pays."
		return result, nil
	case e.underWay(c.Now()) && e.ID == "":
		result.Pending = true
		result.Note = "This is paid for and not fetched yet: another call of this URL is waiting for the server. Repeat this call now with the same arguments. " + paidOnce
		return result, nil
	case e.underWay(c.Now()):
		result.Pending = true
		result.Note = "This is paid and on its way: the server has up to three minutes. Repeat this call with the same arguments to collect it. " + paidOnce
		return result, nil
	case e.State != answered:
		result.HTTPStatus = http.StatusPaymentRequired
		return result, fault.New(cmp.Or(e.Code, fault.UpstreamFailed), "The content did not arrive. %s %s", cmp.Or(e.Problem, "Satchel was interrupted."), advice)
	case e.Owed != "" && e.Doubtful:
		result.Note += " If this is not what was bought, repeat the call to try the seller's links again. " + advice
	case e.Owed != "" && !result.delivered:
		result.Note += " " + advice
	case e.Owed == "" && (result.HTTPStatus >= http.StatusBadRequest || e.Redirected):
		result.Note += fmt.Sprintf(" %s If the credential is used up and the user wants to pay again, add repeatOf: %q.", advice, e.PaymentID)
	}
	return result, nil
}

// receiptOf is nil if the payment cannot be read.
func (c *call) receiptOf(ctx context.Context, paymentID string) *payment.Receipt {
	if c.receipt != nil && c.receipt.PaymentID == paymentID {
		return c.receipt
	}
	p, err := ledger.Load(ctx, c.Store, c.caller.AccountID, paymentID)
	if err != nil {
		return nil
	}
	receipt, _ := c.Payments.Repeat(ctx, c.caller, p) // Its status is in the receipt.
	return &receipt
}

// collect returns an answer, and records that the app has it. Short text is kept
// only for the calls that were waiting for it too.
func (c *call) collect(ctx context.Context, e exchange) (Result, error) {
	head := contentAt(c.caller.AccountID, e.contentID())
	kept, err := c.loadContent(ctx, head)
	if err != nil {
		return Result{}, err
	}
	result, err := c.present(ctx, c.caller.AccountID, kept)
	if err != nil || kept.inline() && withoutMedia(ctx) { // What was left out is still to be collected.
		return result, err
	}
	result.delivered = kept.whole() && kept.Status < http.StatusBadRequest && !e.Doubtful

	// If this fails, a repeat collects the same answer.
	_ = store.Retry(ctx, func() error {
		d := &c.delivery.Value
		if err := store.Load(ctx, c.Store, c.delivery, c.allowance, head); err != nil || d.Latest.ID != e.ID || d.Latest.Collected {
			return err
		}
		if d.Latest.Collected, d.Latest.Until = true, c.Now().Add(briefTime); result.delivered && e.Owed != "" {
			d.Delivered, d.DeliveredBy, d.Links = e.Owed, d.Latest, nil
		}
		if !kept.fitsResult() {
			return store.Save(ctx, c.Store, c.delivery.Put())
		}
		brief := *kept
		brief.Until = d.Latest.Until
		c.allowance.Value.add(-kept.countedBytes(), kept.Until)
		return store.Save(ctx, c.Store, c.delivery.Put(), c.allowance.Put(), c.putContent(head, &brief))
	})
	if !kept.whole() && !kept.TooLong {
		return result, fault.New(fault.UpstreamFailed, "Only the start of the content arrived. %s", kept.Cut)
	}
	return result, nil
}

// showFree returns an answer that cost nothing, and keeps it briefly if it does not fit.
func (c *call) showFree(ctx context.Context, response *egress.Response) (Result, error) {
	free, body := contentOf(response, hideNothing)
	free.Original = nil // It has no payment's page to be downloaded from.
	if free.Blob.Size, _ = io.Copy(io.Discard, body()); free.fitsResult() {
		return c.showUnkept(ctx, free, body())
	}
	accountID := c.caller.AccountID
	until, counted := c.Now().Add(freeShelf.keep), freeShelf.at(accountID)
	var noRoom error
	err := store.Retry(ctx, func() error {
		if err := store.Load(ctx, c.Store, counted); err != nil {
			return err
		}
		if noRoom = freeShelf.check(&counted.Value, free.countedBytes(), c.Now()); noRoom != nil {
			return nil
		}
		counted.Value.add(free.countedBytes(), until)
		return store.Save(ctx, c.Store, counted.Put())
	})
	if err != nil {
		return Result{}, err
	} else if noRoom != nil {
		return c.showUnkept(ctx, free, body())
	}
	free.ID, free.AppID, free.Until = ids.New(exchangeIDKind, c.Now()), c.appIDs()[0], until
	if free.Blob, err = c.writeBlob(ctx, accountID, body(), until); err != nil {
		return Result{}, err
	}
	if err := store.Save(ctx, c.Store, c.putContent(contentAt(accountID, free.ID), free)); err != nil {
		return Result{}, err
	}
	return c.present(ctx, accountID, free)
}

// showUnkept presents a body from memory, with no way to read on.
func (c *call) showUnkept(ctx context.Context, free *content, body io.Reader) (Result, error) {
	limit := int64(pageBytes)
	if free.inline() {
		limit = maxMediaBytes
	}
	free.Blob.Start, _ = io.ReadAll(io.LimitReader(body, limit)) // It is in memory.
	return c.present(ctx, c.caller.AccountID, free)
}
