package payment

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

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

// present shows the credential to its seller. A URL that redirected may lead
// elsewhere by now, so a repeat first follows it again, without the credential.
// binding is false for a challenge from beyond a redirect, which rejects nothing.
func (p *purchase) present(ctx context.Context, guard *egress.Guard, body, preimage string, again *webRequest) (_ *egress.Response, binding bool, _ error) {
	to := p.Request
	if again != nil && *again != to {
		response, err := again.do(ctx, guard, body, "")
		seller, _ := url.Parse(to.URL) // It was printed from a parsed URL.
		if err != nil || response.Status != http.StatusPaymentRequired || !egress.SameOrigin(response.URL, seller) {
			return response, true, err
		}
		to = webRequest{Method: response.Method, URL: response.URL.String()}
	}
	response, err := to.do(ctx, guard, body, p.Authorization(preimage))
	return response, err == nil && response.URL.String() == to.URL, err
}

func (e *Engine) sealPurchase(at store.Key, p *purchase) []byte {
	plain, _ := json.Marshal(p) //nolint:errchkjson // It has only strings.
	return e.Keys.Seal(plain, at.Partition, at.Sort)
}

func (e *Engine) openPurchase(record *store.Record[claim]) (*purchase, error) {
	plain, err := e.Keys.Open(record.Value.Sealed, record.Key.Partition, record.Key.Sort)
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
	for {
		page, err := store.Query[claim](ctx, e.Store, r)
		if err != nil {
			return err
		}
		for _, record := range page.Items {
			if e.Keys.Current(record.Value.Sealed) {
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
	p, err := e.openPurchase(record)
	if err != nil {
		return err
	}
	record.Value.Sealed = e.sealPurchase(record.Key, p)
	return store.Save(ctx, e.Store, record.Put())
}
