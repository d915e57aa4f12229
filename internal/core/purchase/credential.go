package purchase

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/l402"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	originPrefix = "origin#"
	// maxOriginPasses bounds the credentials of an origin that are UsedUp, and also the others.
	maxOriginPasses = 4
)

// credential is a challenge and the request that met it, after any redirects.
// It goes to that origin and no other.
type credential struct {
	l402.Challenge
	Request webRequest `json:"request"`
	// Name tells that request from others to the same URL, by its body too.
	Name string `json:"name,omitempty"`
	// MetAt is the Unix time at which the challenge came.
	MetAt int64 `json:"metAt,omitempty"`
}

// pass is a credential that has been paid for.
type pass struct {
	credential
	PaymentID string `json:"payment"`
	Preimage  string `json:"preimage"`
	// UsedUp means that it was refused where it was sold. It may still open another page, such as its job's.
	UsedUp bool `json:"usedUp,omitempty"`
}

func (p pass) isIn(passes []pass) bool {
	return slices.ContainsFunc(passes, func(other pass) bool { return other.PaymentID == p.PaymentID })
}

// offerIn returns nil if the answer has no L402 challenge.
func offerIn(response *egress.Response) (*credential, *bolt11.Invoice, error) {
	challenge, err := l402.Parse(response.Header)
	if err != nil || challenge == nil {
		return nil, nil, err
	}
	invoice, err := bolt11.Decode(challenge.Invoice)
	if err != nil {
		return nil, nil, err
	}
	return &credential{Challenge: *challenge, Request: requestTo(response.Method, *response.URL)}, invoice, nil
}

// originAt holds an app's passes that an origin has answered, the latest first.
// One that has had no answer yet is never there: another request could use it up.
func originAt(accountID, appID string, r webRequest) *store.Record[box] {
	return store.At[box](keyOf(accountID, originPrefix+appID+"#"+ledger.Digest(r.origin())))
}

func (s *Service) passesIn(origin *store.Record[box]) (passes []pass, err error) {
	if origin.Exists() {
		err = s.open(origin.Key, origin.Value.Sealed, &passes)
	}
	return passes, err
}

// passesAt lists what may open a request without a payment: own first, and never refusedID. A call
// with RepeatOf tries only what was bought for that request since, as its own earlier run may have.
func (c *call) passesAt(ctx context.Context, to webRequest, own *pass, refusedID string) ([]pass, error) {
	var keys []store.Key
	for _, appID := range c.appIDs() {
		keys = append(keys, originAt(c.caller.AccountID, appID, to).Key)
	}
	origins, err := store.LoadExisting[box](ctx, c.Store, keys)
	if err != nil {
		return nil, err
	}
	var passes []pass
	if own != nil && own.Request.origin() == to.origin() {
		passes, refusedID = []pass{*own}, own.PaymentID
	}
	if c.request.RepeatOf == "" {
		passes = append(passes, c.sparePasses(to)...)
	}
	for _, origin := range origins {
		kept, err := c.passesIn(origin)
		if err != nil {
			return nil, err
		}
		passes = append(passes, slices.DeleteFunc(kept, func(p pass) bool {
			passedOver := c.request.RepeatOf != "" && (p.PaymentID <= c.request.RepeatOf || p.Name != c.nameOf(to.target()))
			return p.PaymentID == refusedID || passedOver || p.isIn(passes)
		})...)
	}
	return passes[:min(len(passes), 2*maxOriginPasses)], nil
}

// sparePasses are the order's credentials for a request whose payments proved paid only after another had been made.
func (c *call) sparePasses(to webRequest) (passes []pass) {
	for _, p := range c.order.Spare {
		spare := pass{PaymentID: p.ID, Preimage: p.Proof.Preimage}
		opened := c.open(c.order.Record.Key, c.order.Record.Value.Challenges[p.ID], &spare.credential) == nil
		if opened && spare.Preimage != "" && spare.Request.target() == to.target() {
			passes = append(passes, spare)
		}
	}
	return passes
}

// updateOrigin puts the pass that worked first, and marks those refused where they were sold. Those never push out another.
func (s *Service) updateOrigin(origin *store.Record[box], to webRequest, usedUp []pass, worked *pass) ([]store.Change, error) {
	before, err := s.passesIn(origin)
	var after []pass
	if worked != nil {
		after = append(after, *worked)
	}
	for _, p := range before {
		if !p.UsedUp && p.Request.Method == to.Method && p.Request.path() == to.path() && p.isIn(usedUp) && !p.isIn(after) {
			p.UsedUp = true
			after = append(after, p)
		}
	}
	for _, p := range before {
		if !p.isIn(after) {
			after = append(after, p)
		}
	}
	count := map[bool]int{}
	after = slices.DeleteFunc(after, func(p pass) bool { count[p.UsedUp]++; return count[p.UsedUp] > maxOriginPasses })
	if err != nil || slices.Equal(before, after) {
		return nil, err
	}
	origin.Value.Sealed = s.seal(origin.Key, after)
	return []store.Change{origin.Put()}, nil
}
