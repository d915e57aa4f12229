package purchase

import (
	"context"
	"errors"
	"net/http"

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
	// Own is the payment among them that was made for this very request, if any.
	Own string `json:"own,omitempty"`

	AppID  string      `json:"app"`
	Header http.Header `json:"header,omitempty"`
	Body   blob        `json:"body"`

	// link is the one that is kept for what is owed, if any.
	link webRequest
}

// outcome is how a task's requests ended. With no response and no error, every pass was refused.
type outcome struct {
	response *egress.Response
	err      error
	// answered is the index of the pass that response is for.
	answered int
	// usedUp are the passes whose refusal was more than a passing error.
	usedUp []pass
	// link is the last GET that a redirect of the first pass led to.
	link webRequest
}

func (t *task) shown() string {
	var paymentIDs []any
	for _, p := range t.Passes {
		paymentIDs = append(paymentIDs, p.PaymentID)
	}
	return ledger.Digest(paymentIDs...)
}

// servedBy reports whether another call's exchange does for this task.
func (t *task) servedBy(e exchange) bool {
	if t.Owed != "" {
		return e.Owed == t.Owed
	}
	return e.State != refused || e.Shown == t.shown()
}

func (t *task) run(ctx context.Context, room *egress.Room, body string) outcome {
	ctx, cancel := context.WithTimeout(ctx, paidLimits.Time)
	defer cancel()
	return t.tryLink(ctx, room, t.showPasses(ctx, room, body))
}

// showPasses ends at the first answer that is no refusal.
func (t *task) showPasses(ctx context.Context, room *egress.Room, body string) (o outcome) {
	ctx = egress.OnRedirect(ctx, func(next *http.Request) {
		if o.answered == 0 && next.Method == http.MethodGet {
			o.link = requestTo(next.Method, *next.URL)
		}
	})
	for i, p := range t.Passes {
		var request *http.Request
		o.answered = i
		if request, o.err = t.To.build(ctx, body, t.Header); o.err != nil {
			return o
		}
		request.Header.Set("Authorization", p.Authorization(p.Preimage))
		if o.response, o.err = room.Fetch(request); o.err != nil || !t.refusedBy(o.response, i) {
			return o
		}
		if status := o.response.Status; status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
			o.usedUp = append(o.usedUp, p)
		}
		o.response = nil
	}
	return o
}

// refusedBy is false once a redirect has dropped the i-th pass, since a challenge
// from beyond it rejects nothing. Sellers answer a used token with errors of every
// kind, so any error refuses one that is not the order's latest, unless the seller is down.
func (t *task) refusedBy(response *egress.Response, i int) bool {
	challenging := response.Status == http.StatusPaymentRequired || response.Status == http.StatusUnauthorized
	switch {
	case !response.Authorized, t.Borrowed && isDown(response):
		return false
	case i > 0, t.Borrowed && t.Passes[i].PaymentID != t.Own:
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

// isDown is true of 502, 503 and 504.
func isDown(response *egress.Response) bool {
	return response.Status >= http.StatusBadGateway && response.Status <= http.StatusGatewayTimeout
}

// worked reports whether the seller honoured a pass, with an answer that trying again cannot better.
func (o outcome) worked() bool {
	return o.response != nil && o.response.Status < http.StatusBadRequest && (o.response.Cut == nil || errors.Is(o.response.Cut, egress.ErrTooLong))
}
