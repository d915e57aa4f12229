package purchase

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/l402"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const orderKind = "l402"

// credential is a challenge and the request that met it, after any redirects.
// It goes to that origin and no other.
type credential struct {
	l402.Challenge
	Request webRequest `json:"request"`
}

// present shows the credential to its seller, by way of a redirecting URL if via
// is set. binding is false if a redirect dropped the credential, so that a
// challenge rejects nothing.
func (p *credential) present(ctx context.Context, guard *egress.Guard, body, preimage string, via *webRequest) (_ *egress.Response, binding bool, _ error) {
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
func (s *Service) collect(ctx context.Context, order *payment.Order, bought *credential, asked webRequest, body, preimage string) (_ *egress.Response, binding bool, _ error) {
	if order.Record.Value.Answered {
		return bought.present(ctx, s.Egress, body, preimage, &asked)
	}
	response, binding, err := bought.present(ctx, s.Egress, body, preimage, nil)
	if err == nil && asked != bought.Request && !worthRepeating(response.Status) {
		order.Record.Value.Answered = true
		_ = store.Save(ctx, s.Store, order.Record.Put()) // Otherwise the next repeat asks the same seller.
	}
	return response, binding, err
}

func worthRepeating(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

func (s *Service) seal(at store.Key, p *credential) []byte {
	plain, _ := json.Marshal(p) //nolint:errchkjson // It has only strings.
	return s.Keys.Seal(plain, at.Partition, at.Sort)
}

func (s *Service) open(at store.Key, sealed []byte) (*credential, error) {
	plain, err := s.Keys.Open(sealed, at.Partition, at.Sort)
	if err != nil {
		return nil, err
	}
	var p credential
	return &p, json.Unmarshal(plain, &p)
}

// Reseal moves an account's L402 credentials to the newest key, so that
// retiring an older one does not lose what was paid for.
func (s *Service) Reseal(ctx context.Context, accountID string) error {
	r := store.Range{Partition: ledger.Partition(accountID), Prefix: orderKind + "#", Paging: store.Paging{Limit: store.MaxPageSize}}
	outdated := func(sealed []byte) bool { return !s.Keys.Current(sealed) }
	for {
		page, err := store.Query[ledger.Order](ctx, s.Store, r)
		if err != nil {
			return err
		}
		for _, record := range page.Items {
			if !slices.ContainsFunc(slices.Collect(maps.Values(record.Value.Challenges)), outdated) {
				continue
			}
			if err := store.Retry(ctx, func() error { return s.reseal(ctx, record) }); err != nil {
				return err
			}
		}
		if r.Cursor = page.Next; r.Cursor == "" {
			return nil
		}
	}
}

func (s *Service) reseal(ctx context.Context, record *store.Record[ledger.Order]) error {
	if err := store.Load(ctx, s.Store, record); err != nil {
		return err
	}
	for id, sealed := range record.Value.Challenges {
		p, err := s.open(record.Key, sealed)
		if err != nil {
			return err
		}
		record.Value.Challenges[id] = s.seal(record.Key, p)
	}
	return store.Save(ctx, s.Store, record.Put())
}
