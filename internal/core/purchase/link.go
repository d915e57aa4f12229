package purchase

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// A seller may answer a credential, and use it up, with a redirect to a download.
// If the download fails, that link is all that was bought.

const maxLinks = 8

// link is a GET to which a seller redirected a credential that had delivered nothing yet.
type link struct {
	PaymentID string     `json:"payment"`
	Request   webRequest `json:"request"`
	// Authorized means that the credential followed, which it does until a redirect leaves its origin.
	Authorized bool `json:"authorized,omitempty"`
}

// linksIn lists a delivery's links, the oldest first.
func (s *Service) linksIn(record *store.Record[delivery]) (links []link, err error) {
	if record.Value.Links != nil {
		err = s.open(record.Key, record.Value.Links, &links)
	}
	return links, err
}

// keepLink comes before the download, which a crash may interrupt.
func (s *Service) keepLink(ctx context.Context, job Job, t *task, next link) error {
	record := store.At[delivery](keyOf(job.AccountID, job.Delivery))
	return persist(ctx, func() error {
		if err := store.Load(ctx, s.Store, record); err != nil {
			return err
		}
		links, err := s.linksIn(record)
		if err != nil || slices.Contains(links, next) {
			return err
		}
		// The first and the last are the likeliest to answer an unused credential.
		if links = t.ownLinks(links); len(links) == maxLinks {
			links = slices.Delete(links, maxLinks/2, maxLinks/2+1)
		}
		record.Value.Links = s.seal(record.Key, append(links, next))
		return store.Save(ctx, s.Store, record.Put())
	})
}

func (t *task) passOf(l link) int {
	return slices.IndexFunc(t.Passes, func(p pass) bool { return p.PaymentID == l.PaymentID })
}

// ownLinks keeps the links of the task's passes.
func (t *task) ownLinks(links []link) []link {
	return slices.DeleteFunc(links, func(l link) bool { return t.passOf(l) < 0 })
}

func (t *task) tryLink(ctx context.Context, room *egress.Room, kept link) outcome {
	o := t.fetch(ctx, room, kept, "")
	o.redirected = true
	return o
}
