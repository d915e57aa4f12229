package payment

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/satchel-mcp/satchel/internal/lightning/l402"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const purchaseKind = "l402"

// purchase is a challenge and the request that met it, after any redirects.
// Its credential goes to that origin and no other.
type purchase struct {
	l402.Challenge
	Request webRequest `json:"request"`
}

// present shows the credential to its seller, by way of a redirecting URL if via
// is set. binding is false if a redirect dropped the credential, so that a
// challenge rejects nothing.
func (p *purchase) present(ctx context.Context, guard *egress.Guard, body, preimage string, via *webRequest) (_ *egress.Response, binding bool, _ error) {
	to := p.Request
	if via != nil {
		response, err := via.do(ctx, guard, body, "")
		seller, _ := url.Parse(to.URL) // It was printed from a parsed URL.
		if err != nil || response.Status != http.StatusPaymentRequired || !egress.SameOrigin(response.URL, seller) {
			return response, true, err
		}
		to = webRequest{Method: response.Method, URL: response.URL.String()}
	}
	response, err := to.do(ctx, guard, body, p.Authorization(preimage))
	return response, err == nil && response.Authorized, err
}

// collect fetches what was bought. A URL that redirected may lead elsewhere each
// time, so a repeat follows it again only once the seller has answered. Until
// then, a new challenge there would be a second payment for one purchase.
func (e *Engine) collect(ctx context.Context, t *ticket, bought *purchase, asked webRequest, body, preimage string) (_ *egress.Response, binding bool, _ error) {
	if t.record.Value.Answered {
		return bought.present(ctx, e.Egress, body, preimage, &asked)
	}
	response, binding, err := bought.present(ctx, e.Egress, body, preimage, nil)
	if err == nil && asked != bought.Request && !worthRepeating(response.Status) {
		t.record.Value.Answered = true
		_ = store.Save(ctx, e.Store, t.record.Put()) // Otherwise the next repeat asks the same seller.
	}
	return response, binding, err
}

func worthRepeating(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

func (e *Engine) sealPurchase(at store.Key, p *purchase) []byte {
	plain, _ := json.Marshal(p) //nolint:errchkjson // It has only strings.
	return e.Keys.Seal(plain, at.Partition, at.Sort)
}

func (e *Engine) openPurchase(record *store.Record[claim], paymentID string) (*purchase, error) {
	plain, err := e.Keys.Open(record.Value.Challenges[paymentID], record.Key.Partition, record.Key.Sort)
	if err != nil {
		return nil, err
	}
	var p purchase
	return &p, json.Unmarshal(plain, &p)
}

// Reseal moves an account's L402 credentials to the newest key, so that
// retiring an older one does not lose what was paid for.
func (e *Engine) Reseal(ctx context.Context, accountID string) error {
	r := store.Range{Partition: partition(accountID), Prefix: purchaseKind + "#", Paging: store.Paging{Limit: store.MaxPageSize}}
	outdated := func(sealed []byte) bool { return !e.Keys.Current(sealed) }
	for {
		page, err := store.Query[claim](ctx, e.Store, r)
		if err != nil {
			return err
		}
		for _, record := range page.Items {
			if !slices.ContainsFunc(slices.Collect(maps.Values(record.Value.Challenges)), outdated) {
				continue
			}
			if err := store.Retry(ctx, func() error { return e.reseal(ctx, record) }); err != nil {
				return err
			}
		}
		if r.Cursor = page.Next; r.Cursor == "" {
			return nil
		}
	}
}

func (e *Engine) reseal(ctx context.Context, record *store.Record[claim]) error {
	if err := store.Load(ctx, e.Store, record); err != nil {
		return err
	}
	for id := range record.Value.Challenges {
		p, err := e.openPurchase(record, id)
		if err != nil {
			return err
		}
		record.Value.Challenges[id] = e.sealPurchase(record.Key, p)
	}
	return store.Save(ctx, e.Store, record.Put())
}
