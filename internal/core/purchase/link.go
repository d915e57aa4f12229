package purchase

import (
	"context"
	"net/http"
	"slices"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// A seller may answer a credential, and use it up, with a redirect to a download.
// If the download fails, that link is all that was bought.

const maxLinks = 3

// link is the GET to which a seller redirected a credential that had delivered nothing yet.
type link struct {
	PaymentID string     `json:"payment"`
	Request   webRequest `json:"request"`
}

// linksIn lists a delivery's links, the newest first.
func (s *Service) linksIn(record *store.Record[delivery]) (links []link, err error) {
	if record.Value.Links != nil {
		err = s.open(record.Key, record.Value.Links, &links)
	}
	return links, err
}

// keepLink comes before the download, which a crash may interrupt.
func (s *Service) keepLink(ctx context.Context, job Job, next link) error {
	record := store.At[delivery](keyOf(job.AccountID, job.Delivery))
	return persist(ctx, func() error {
		if err := store.Load(ctx, s.Store, record); err != nil {
			return err
		}
		links, err := s.linksIn(record)
		if err != nil || slices.Contains(links, next) {
			return err
		}
		if len(links) == maxLinks {
			links = links[1:] // The oldest are the likeliest to answer an unused credential.
		}
		record.Value.Links = s.seal(record.Key, slices.Insert(links, 0, next))
		return store.Save(ctx, s.Store, record.Put())
	})
}

// tryLinks gives the answer of a kept link in place of a refusal or an error. Links
// go second, since a credential that lasts gives a fresh one.
func (t *task) tryLinks(ctx context.Context, room *egress.Room, o outcome) outcome {
	// The room is for one large answer.
	if o.response != nil && (o.response.Status < http.StatusBadRequest || len(o.response.Body) > pageBytes) {
		return o
	}
	for _, kept := range t.links {
		i := slices.IndexFunc(t.Passes, func(p pass) bool { return p.PaymentID == kept.PaymentID })
		if i < 0 {
			continue
		}
		response, err := t.fetch(ctx, room, kept.Request, "", t.Passes[i])
		if err == nil && response.Status < http.StatusBadRequest {
			return outcome{response: response, answered: i, link: kept.Request, byKeptLink: true}
		}
		if o.refused() && (err != nil || isPassing(response) && len(response.Body) <= pageBytes) {
			o = outcome{response: response, err: err, answered: i, byKeptLink: true}
		}
	}
	return o
}
