package purchase

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const orderKind = "l402"

// call is one Fetch.
type call struct {
	*Service
	caller  *access.Caller
	request Request
	asked   webRequest
	header  http.Header

	order     *payment.Order
	delivery  *store.Record[delivery]
	allowance *store.Record[allowance]
	// seen is the last exchange that this call knows to be over and of no use to it.
	seen string
	// receipt is of the order's payment, once one is known.
	receipt *payment.Receipt
	// room is reserved before paying, and goes with the job.
	room *egress.Room
}

// Fetch requests a URL, pays its L402 challenge if there is one, and returns what
// was bought. One call pays at most once. It pays for an order again only if the
// last purchase was delivered and its seller wants more, or RepeatOf names it.
func (s *Service) Fetch(ctx context.Context, caller *access.Caller, request Request) (Result, error) {
	request.RepeatOf = strings.ToLower(strings.TrimSpace(request.RepeatOf))
	c := &call{Service: s, caller: caller, request: request, allowance: paidShelf.at(caller.AccountID)}
	if err := c.checkRequest(); err != nil {
		return Result{}, err
	}
	defer c.releaseRoom()
	standing, err := c.load(ctx)
	if err != nil {
		return Result{}, err
	}
	paid, delivered := standing.Answer, c.delivery.Value.Delivered

	if latest := c.delivery.Value.Latest; !latest.collectable(s.Now()) {
		c.seen = latest.ID
	} else if !request.DryRun {
		if latest, err = c.await(ctx); err != nil || latest.State != refused {
			return c.conclude(ctx, latest, err)
		}
	}
	if paid == nil {
		if offer, invoice, err := c.offerToRetry(standing); err != nil {
			return Result{}, err
		} else if offer != nil {
			return c.buy(ctx, offer, invoice)
		}
		return c.shop(ctx, nil, "")
	}

	c.order.UsedUp = paid
	receipt, err := s.Payments.Repeat(ctx, caller, paid)
	if receipt.Status == ledger.Succeeded && request.RepeatOf == paid.ID {
		return c.shop(ctx, nil, "")
	}
	own, result, err := c.passFor(ctx, receipt, err)
	switch {
	case own == nil:
		return result, err
	case delivered != paid.Hash:
		return c.deliverFirst(ctx, own)
	case own.Request != c.asked: // A URL that redirected may lead elsewhere now.
		return c.shop(ctx, own, "")
	}
	ended, err := c.exchange(ctx, task{To: own.Request, Passes: []pass{*own}})
	if err != nil || ended.State != refused {
		return c.conclude(ctx, ended, err)
	}
	return c.shop(ctx, nil, own.PaymentID)
}

func (c *call) checkRequest() (err error) {
	r := c.request
	if c.asked, err = newWebRequest(r.Method, r.URL, r.Body); err != nil {
		return err
	}
	if _, err := msat.FromSats(r.MaxSats); err != nil {
		return fault.New(fault.InvalidArgument, "The amount is out of range: %v.", err)
	}
	if r.MaxSats == 0 {
		return fault.New(fault.InvalidArgument, "maxSats is required with a url: the highest price to pay.")
	}
	c.header, err = parseHeaders(r.Headers)
	return err
}

// load reads the order and its delivery, under whichever of the app's IDs they are.
func (c *call) load(ctx context.Context) (payment.Standing, error) {
	name := []any{c.asked.Method, c.asked.URL, c.request.Body}
	c.order = payment.NewOrder(c.caller, orderKind, name...)
	var deliveries []*store.Record[delivery]
	others := []store.Loadable{c.allowance}
	for _, appID := range c.appIDs() {
		record := store.At[delivery](keyOf(c.caller.AccountID, deliveryPrefix+appID+"#"+ledger.Digest(name...)))
		deliveries, others = append(deliveries, record), append(others, record)
	}
	standing, err := c.Payments.Find(ctx, c.caller, c.order, others...)
	c.delivery = deliveries[max(0, slices.IndexFunc(deliveries, (*store.Record[delivery]).Exists))]
	return standing, err
}

func (c *call) appIDs() []string { return c.caller.Connection.Value.AppIDs() }

// shop makes the unpaid request. If that meets a challenge it tries own and the
// app's other credentials of that origin, less the one refused already, and then buys.
func (c *call) shop(ctx context.Context, own *pass, refusedID string) (Result, error) {
	request, err := c.asked.build(ctx, c.request.Body, c.header)
	if err != nil {
		return Result{}, err
	}
	if !c.request.BoughtOnly {
		defer c.Payments.Reach(ctx, c.caller, c.request.Options)()
	}
	response, err := c.Egress.Fetch(request)
	if err != nil {
		return Result{}, err
	}
	var offer *credential
	var invoice *bolt11.Invoice
	if response.Status == http.StatusPaymentRequired {
		if offer, invoice, err = offerIn(response); err != nil {
			return Result{HTTPStatus: response.Status}, err
		}
	}
	if offer == nil {
		return c.showFree(ctx, response)
	}

	if !c.request.DryRun && c.request.RepeatOf == "" {
		passes, err := c.passesAt(ctx, offer.Request, own, refusedID)
		if err != nil {
			return Result{}, err
		}
		if len(passes) > 0 {
			if ended, err := c.exchange(ctx, task{To: offer.Request, Passes: passes, Borrowed: true}); err != nil || ended.State != refused {
				return c.conclude(ctx, ended, err)
			}
		}
	}
	return c.buy(ctx, offer, invoice)
}

// offerToRetry returns the challenge of a failed attempt that may yet be paid,
// since a seller settles an invoice only once.
func (c *call) offerToRetry(standing payment.Standing) (*credential, *bolt11.Invoice, error) {
	challenges := c.order.Record.Value.Challenges
	standing.Failed = slices.DeleteFunc(slices.Clone(standing.Failed), func(p *ledger.Payment) bool { return challenges[p.ID] == nil })
	failed, invoice := standing.InvoiceToRetry(c.Now())
	if failed == nil {
		return nil, nil, nil
	}
	var offer credential
	return &offer, invoice, c.open(c.order.Record.Key, challenges[failed.ID], &offer)
}

func (c *call) buy(ctx context.Context, offer *credential, invoice *bolt11.Invoice) (_ Result, err error) {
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
		if c.room, err = c.Egress.Reserve(ctx, paidLimits); err != nil {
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
	ended, err := c.exchange(ctx, task{To: bought.Request, Passes: []pass{*bought}, Owed: c.receipt.PaymentHash})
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

func (c *call) releaseRoom() {
	Job{room: c.room}.Release()
	c.room = nil
}
