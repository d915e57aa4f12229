package purchase

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// A seller may answer a credential, and use it up, with a redirect to a download.
// If the download fails, that link is all that was bought.

const (
	maxLinks = 8
	// maxLinkBytes is the most that common servers take, and lets all the links fit in one record.
	maxLinkBytes = 8 << 10
)

// link is a GET to which a seller redirected a credential that had delivered nothing yet.
type link struct {
	PaymentID string `json:"payment"`
	// Request has no URL if that was too long to keep.
	Request webRequest `json:"request"`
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

// keepLink comes before the download, which a crash may interrupt. Every link is kept for the
// owner, and for repeats too if its credential has delivered nothing yet.
func (s *Service) keepLink(ctx context.Context, job Job, t *task, next link) error {
	if len(next.Request.URL) > maxLinkBytes {
		next.Request.URL = ""
	}
	record, head := store.At[delivery](keyOf(job.AccountID, job.Delivery)), ownersLinksAt(job.AccountID, next.PaymentID)
	return persist(ctx, func() error {
		if err := store.Load(ctx, s.Store, record, head); err != nil {
			return err
		}
		changes, err := s.addOwnersLink(head, next)
		if err != nil {
			return err
		}
		if t.Owed != "" || slices.Contains(t.Spare, next.PaymentID) {
			links, err := s.linksIn(record)
			if err != nil {
				return err
			}
			record.Value.Links = s.seal(record.Key, withLink(t.ownLinks(links), next))
			changes = append(changes, record.Put())
		}
		if len(changes) == 0 {
			return nil
		}
		return store.Save(ctx, s.Store, changes...)
	})
}

// withLink keeps the first and the last links, which are the likeliest to answer an unused credential.
func withLink[T comparable](links []T, next T) []T {
	if slices.Contains(links, next) {
		return links
	}
	if len(links) == maxLinks {
		links = slices.Delete(links, maxLinks/2, maxLinks/2+1)
	}
	return append(links, next)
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
