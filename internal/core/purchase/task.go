package purchase

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
)

// task is a request, to be made with each pass until one is not refused.
type task struct {
	To     webRequest `json:"to"`
	Passes []pass     `json:"passes"`
	// Owed is the hash of the first pass's payment, if that has not been delivered yet.
	Owed string `json:"owed,omitempty"`
	// Borrowed means that the passes may have been bought for other requests.
	Borrowed bool `json:"borrowed,omitempty"`
	// Unsold means that the request met no challenge, so a refusal must lead to no payment.
	Unsold bool `json:"unsold,omitempty"`
	// Own is the payment among them that was made for this very request, if any.
	Own string `json:"own,omitempty"`
	// Spare are the payments among them that sparePasses gave.
	Spare []string `json:"spare,omitempty"`

	AppID  string      `json:"app"`
	Header http.Header `json:"header,omitempty"`
	Body   blob        `json:"body"`

	// links are those that the delivery kept for the passes, and keepLink adds one. turn is the delivery's.
	links    []link
	turn     int
	keepLink func(link)
}

func (t *task) shown() string {
	var paymentIDs []string
	for _, p := range t.Passes {
		paymentIDs = append(paymentIDs, p.PaymentID)
	}
	slices.Sort(paymentIDs)
	return ledger.Digest(strings.Join(paymentIDs, " "))
}

// deliveredIn reports whether the task is for an owed purchase that has since been delivered.
func (t *task) deliveredIn(d *delivery) bool { return t.Owed != "" && d.DeliveredBy.Owed == t.Owed }

// servedBy reports whether another call's exchange does for this task. target is the name of the task's request.
func (t *task) servedBy(e exchange, target string) bool {
	switch {
	case t.Owed != "":
		// A call from before a later purchase must not replace that one's answer or links.
		return e.Owed == t.Owed || e.Owed != "" && e.PaymentID > t.Passes[0].PaymentID
	case e.State != refused:
		return true
	default:
		// Borrowed passes are shown only after the order's own.
		return e.Target == target && e.Unsold == t.Unsold && (e.Shown == t.shown() || e.Slow && !t.Borrowed)
	}
}

// run shows the passes and tries the kept links, until one is answered without an error.
// It starts after the last run's doubtful answer, so that no such page hides what was bought.
func (t *task) run(ctx context.Context, room *egress.Room, body string) (o outcome) {
	ctx, cancel := context.WithTimeout(ctx, paidLimits.Time)
	defer cancel()
	var passError, linkError outcome
	var usedUp []pass
	defer func() { o.usedUp = usedUp }()
	ways, showing := len(t.Passes)+len(t.links), true
	for n := range ways {
		i := (t.turn + n) % ways
		isLink := i >= len(t.Passes)
		switch {
		case isLink && t.links[i-len(t.Passes)].Request.URL == "":
			continue
		case isLink && ctx.Err() != nil:
			if passError.turn = i; passError.refused() {
				passError.err = egress.Explain(t.To.parsed().Host, ctx.Err())
			}
			return passError
		case isLink:
			o = t.tryLink(ctx, room, t.links[i-len(t.Passes)])
		case showing:
			o = t.fetch(ctx, room, link{PaymentID: t.Passes[i].PaymentID, Request: t.To, Authorized: true}, body)
		default:
			continue
		}
		mayPass, refusal := o.err != nil || isPassing(o.response), !isLink && o.err == nil && t.refusedBy(o.response, t.Passes[i])
		switch {
		case o.succeeded() && !o.doubtful:
			return o
		case o.succeeded(), ctx.Err() != nil && !refusal:
			o.turn = i + 1
			return o
		case isLink && mayPass:
			linkError = o.shortened()
		case isLink:
		case !refusal:
			// A seller that is failing could use up a spare too.
			passError, showing = o.shortened(), t.Owed != "" && !mayPass
		case !mayPass:
			usedUp = append(usedUp, t.Passes[i])
		}
	}
	if passError.refused() {
		return linkError
	}
	return passError
}

// fetch makes one request for a pass, and keeps the links that it is redirected to.
func (t *task) fetch(ctx context.Context, room *egress.Room, to link, body string) (o outcome) {
	o.answered = t.passOf(to)
	p, header := t.Passes[o.answered], http.Header{}
	if to.Authorized {
		maps.Copy(header, t.Header)
		header.Set("Authorization", p.Authorization(p.Preimage))
	}
	ctx = egress.OnRedirect(ctx, func(next *http.Request) {
		if next.Method != http.MethodGet {
			return
		}
		o.redirected = true
		t.keepLink(link{PaymentID: p.PaymentID, Request: webRequest{Method: next.Method, URL: next.URL.String()}, Authorized: next.Header.Get("Authorization") != ""})
	})
	request, err := to.Request.build(ctx, body, header)
	if o.err = err; err == nil {
		o.response, o.err = room.Fetch(request)
	}
	hadLink := slices.ContainsFunc(t.links, func(l link) bool { return t.Owed != "" || l.PaymentID == p.PaymentID })
	o.doubtful = hadLink || o.redirected && o.err == nil && o.response.Status == http.StatusAccepted
	return o
}

// refusedBy is false once a redirect has dropped the credential, since a challenge
// from beyond it rejects nothing. Sellers answer a used token with errors of every
// kind, so any error refuses one that was bought for another request, unless the seller is down.
func (t *task) refusedBy(response *egress.Response, p pass) bool {
	challenging := response.Status == http.StatusPaymentRequired || response.Status == http.StatusUnauthorized
	switch {
	case !response.Authorized, isDown(response):
		return false
	case slices.Contains(t.Spare, p.PaymentID):
		return response.Status >= http.StatusBadRequest && !isPassing(response)
	case t.Borrowed && p.PaymentID != t.Own:
		return response.Status >= http.StatusBadRequest
	case t.Borrowed:
		return challenging || response.Status == http.StatusForbidden
	case challenging:
		offer, _, _ := offerIn(response)
		return offer != nil
	default:
		return false
	}
}
