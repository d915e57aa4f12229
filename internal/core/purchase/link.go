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
	// linksSuffix sorts before an exchange's ID, so that the owner's page lists the links last.
	linksSuffix = ".all"
)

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
	forOwner := contentAt(job.AccountID, next.PaymentID+linksSuffix)
	return persist(ctx, func() error {
		if err := store.Load(ctx, s.Store, record, forOwner); err != nil {
			return err
		}
		links, err := s.linksIn(record)
		if err != nil || slices.Contains(links, next) || len(next.Request.URL) > maxLinkBytes {
			return err
		}
		// The first and the last are the likeliest to answer an unused credential.
		if links = t.ownLinks(links); len(links) == maxLinks {
			links = slices.Delete(links, maxLinks/2, maxLinks/2+1)
		}
		links = append(links, next)
		record.Value.Links = s.seal(record.Key, links)
		return store.Save(ctx, s.Store, record.Put(), s.putContent(forOwner, s.linksAsContent(links, next.PaymentID)))
	})
}

// linksAsContent is one payment's links for its owner, since a browser or an app may open what Satchel cannot.
func (s *Service) linksAsContent(links []link, paymentID string) *content {
	c := &content{ID: paymentID + linksSuffix, Until: s.Now().Add(paidShelf.keep)}
	for _, l := range links {
		if l.PaymentID == paymentID {
			c.OriginalLocation += l.Request.URL + "\n"
		}
	}
	return c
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
