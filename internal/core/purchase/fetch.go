package purchase

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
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
	caller    *access.Caller
	request   Request
	asked     webRequest
	header    http.Header
	startedAt time.Time

	// joined means that the order is another URL's or app ID's, which led to the same request.
	joined bool
	// owedAtJoin are the IDs of the payments for that request that were then undelivered.
	owedAtJoin []string
	// repeatsOtherOrder means that RepeatOf may buy if the order's own credential meets any error.
	repeatsOtherOrder bool

	// name is the order's.
	name      string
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
	startedAt := s.Now()
	return payment.RestartIfChanged(func() (Result, error) {
		c := &call{Service: s, caller: caller, request: request, startedAt: startedAt, allowance: paidShelf.at(caller.AccountID)}
		return c.run(ctx)
	})
}

func (c *call) run(ctx context.Context) (Result, error) {
	if err := c.checkRequest(); err != nil {
		return Result{}, err
	}
	all, err := c.load(ctx, c.nameOf(c.asked))
	if err != nil {
		return Result{}, err
	}
	return all[0].resume(ctx, all[0].standing)
}

// resume goes on from where the loaded order stands.
func (c *call) resume(ctx context.Context, standing payment.Standing) (_ Result, err error) {
	defer c.releaseRoom()
	request, paid, delivered := c.request, standing.Answer, c.delivery.Value.Delivered

	if c.sharesDelivery() {
		return c.conclude(ctx, c.delivery.Value.DeliveredBy, nil)
	}
	// A batch can never collect an image, so there RepeatOf passes over the answer.
	latest := c.delivery.Value.Latest
	if passedOver := withoutMedia(ctx) && latest.State == answered && latest.PaymentID == request.RepeatOf; passedOver || !latest.collectable(c.Now()) {
		c.seen = latest.ID
	} else if !request.DryRun {
		if latest, err = c.await(ctx); err != nil || latest.State != refused {
			return c.conclude(ctx, latest, err)
		}
	}
	if paid == nil {
		return c.retryOrShop(ctx, standing, "")
	}

	c.order.UsedUp = paid
	receipt, err := c.Payments.Repeat(ctx, c.caller, paid)
	if receipt.Status == ledger.Succeeded && !slices.Contains(c.appIDs(), paid.AppID()) {
		if slices.Contains(c.order.Record.Value.Attempts, request.RepeatOf) {
			return c.shop(ctx, payment.Standing{}, nil, "")
		}
		return Result{}, fault.New(fault.Conflict,
			"Another of the owner's apps has paid the invoice that this one failed to pay, so this one gets nothing for it. %s", buyAgain(c.lastPaymentID()))
	}
	repeatsSpare := c.namesUnrepeatedSpare(paid) && delivered != paid.Hash
	if receipt.Status == ledger.Succeeded && (request.RepeatOf == paid.ID || repeatsSpare || request.DryRun && delivered == paid.Hash) {
		if owed, err := c.owedFor(standing); err != nil {
			return Result{}, err
		} else if owed != nil {
			c.order.SealOwed = func(at store.Key) []byte { return c.seal(at, owed) }
		}
		return c.retryOrShop(ctx, standing, "")
	}
	own, result, err := c.passFor(ctx, receipt, err)
	if own == nil {
		return result, err
	} else if delivered != paid.Hash {
		return c.deliverFirst(ctx, own)
	}
	if c.repeatsOtherOrder, err = c.namesOwedElsewhere(ctx, own.Request.target()); err != nil {
		return Result{}, err
	}
	if own.Request != c.asked || c.repeatsOtherOrder { // A URL that redirected may lead elsewhere now.
		return c.shop(ctx, standing, own, "")
	}
	ended, err := c.exchange(ctx, task{To: own.Request, Passes: []pass{*own}})
	if err != nil || ended.State != refused {
		return c.conclude(ctx, ended, err)
	}
	return c.retryOrShop(ctx, standing, own.PaymentID)
}

// namesUnrepeatedSpare reports whether RepeatOf names a spare that no success of the order repeats already.
func (c *call) namesUnrepeatedSpare(paid *ledger.Payment) bool {
	id := c.request.RepeatOf
	return paid.RepeatOf != id && slices.ContainsFunc(c.order.Spare, func(p *ledger.Payment) bool { return p.ID == id }) &&
		!slices.ContainsFunc(c.order.Spare, func(p *ledger.Payment) bool { return p.RepeatOf == id })
}

func (c *call) retryOrShop(ctx context.Context, standing payment.Standing, refusedID string) (Result, error) {
	if offer, invoice, err := c.offerToRetry(standing); err != nil {
		return Result{}, err
	} else if offer != nil {
		return c.buyOrJoin(ctx, offer, invoice, true)
	}
	return c.shop(ctx, standing, nil, refusedID)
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

func (c *call) appIDs() []string { return c.caller.Connection.Value.AppIDs() }

// shop makes the unpaid request. If that meets a challenge it tries own and the
// app's other credentials of that origin, less the one refused already, and then buys.
func (c *call) shop(ctx context.Context, standing payment.Standing, own *pass, refusedID string) (Result, error) {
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
		return c.showUnsold(ctx, response)
	}

	if !c.request.DryRun {
		passes, err := c.passesAt(ctx, offer.Request, own, refusedID)
		if err == nil {
			passes, err = c.unlessOwed(ctx, passes, offer.Request.target())
		}
		if err != nil {
			return Result{}, err
		}
		if len(passes) > 0 {
			t := task{To: offer.Request, Passes: passes, Borrowed: true}
			if own != nil && own.Request.target() == offer.Request.target() && !c.repeatsOtherOrder {
				t.Own = own.PaymentID
			}
			if ended, err := c.exchange(ctx, t); err != nil || ended.State != refused {
				return c.conclude(ctx, ended, err)
			}
		}
	}
	if earlier, itsInvoice, err := c.offerToRetry(standing); err != nil {
		return Result{}, err
	} else if earlier != nil && earlier.Request.target() == offer.Request.target() {
		return c.buyOrJoin(ctx, earlier, itsInvoice, true)
	}
	offer.Name, offer.MetAt = c.nameOf(offer.Request.target()), c.Now().Unix()
	return c.buyOrJoin(ctx, offer, invoice, false)
}

// showUnsold returns an answer that has no challenge. A page that is refused and sells
// nothing, such as a job's, is first tried with the app's credentials of that origin.
func (c *call) showUnsold(ctx context.Context, response *egress.Response) (Result, error) {
	locked := response.Status == http.StatusUnauthorized || response.Status == http.StatusForbidden
	if !locked || response.Method != http.MethodGet || c.request.DryRun {
		return c.showFree(ctx, response)
	}
	to := requestTo(response.Method, *response.URL)
	passes, err := c.passesAt(ctx, to, nil, "")
	if err != nil {
		return Result{}, err
	}
	if len(passes) == 0 {
		return c.showFree(ctx, response)
	}
	ended, err := c.exchange(ctx, task{To: to, Passes: passes, Borrowed: true, Unsold: true})
	if err != nil || ended.State != refused {
		return c.conclude(ctx, ended, err)
	}
	if ended.Slow { // This call reports it, so the next may try again. If the write fails, it lapses.
		c.delivery.Value.Latest.Slow = false
		_ = store.Save(ctx, c.Store, c.delivery.Put())
	}
	return c.showFree(ctx, response)
}
