package purchase

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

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
	// Spare are the payments among them that sparePasses gave.
	Spare []string `json:"spare,omitempty"`

	AppID  string      `json:"app"`
	Header http.Header `json:"header,omitempty"`
	Body   blob        `json:"body"`

	// links are those that the delivery kept, and keepLink adds one.
	links    []link
	keepLink func(link)
}

// outcome is how a task's requests ended. With no response and no error, every pass was refused.
type outcome struct {
	response *egress.Response
	err      error
	// answered is the index of the pass that response is for.
	answered int
	// usedUp are the passes whose refusal was more than a passing error.
	usedUp []pass
	// link is the GET to which that pass was redirected, if it was.
	link       webRequest
	byKeptLink bool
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
	return t.tryLinks(ctx, room, t.showPasses(ctx, room, body))
}

// showPasses ends at the first answer that is no refusal.
func (t *task) showPasses(ctx context.Context, room *egress.Room, body string) (o outcome) {
	ctx = egress.OnRedirect(ctx, func(next *http.Request) {
		if next.Method != http.MethodGet || o.link != (webRequest{}) {
			return
		}
		o.link = requestTo(next.Method, *next.URL)
		if p := t.Passes[o.answered]; t.Owed != "" || slices.Contains(t.Spare, p.PaymentID) {
			t.keepLink(link{PaymentID: p.PaymentID, Request: o.link})
		}
	})
	for i, p := range t.Passes {
		o.answered, o.link = i, webRequest{}
		if o.response, o.err = t.fetch(ctx, room, t.To, body, p); o.err != nil || !t.refusedBy(o.response, p) {
			return o
		}
		if !isPassing(o.response) {
			o.usedUp = append(o.usedUp, p)
		}
		o.response = nil
	}
	return o
}

// fetch sends the pass and the app's headers only to the task's own origin.
func (t *task) fetch(ctx context.Context, room *egress.Room, to webRequest, body string, p pass) (*egress.Response, error) {
	header := http.Header{}
	if to.origin() == t.To.origin() {
		maps.Copy(header, t.Header)
		header.Set("Authorization", p.Authorization(p.Preimage))
	}
	request, err := to.build(ctx, body, header)
	if err != nil {
		return nil, err
	}
	return room.Fetch(request)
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

// isPassing is true of an error that a later try may not meet.
func isPassing(response *egress.Response) bool {
	return response.Status >= http.StatusInternalServerError || response.Status == http.StatusTooManyRequests || response.Status == http.StatusRequestTimeout
}

// isDown is true of 502, 503 and 504.
func isDown(response *egress.Response) bool {
	return response.Status >= http.StatusBadGateway && response.Status <= http.StatusGatewayTimeout
}

func (o outcome) refused() bool { return o.response == nil && o.err == nil }

// worked reports whether the seller honoured a pass, with an answer that trying again cannot better.
func (o outcome) worked() bool {
	return o.response != nil && !o.byKeptLink && o.response.Status < http.StatusBadRequest && (o.response.Cut == nil || errors.Is(o.response.Cut, egress.ErrTooLong))
}
