package purchase

import (
	"context"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// A seller may answer a credential, and use it up, with a redirect to a download.
// If the download fails, that link is all that was bought.

// keptLink is where the seller first redirected the credential of a purchase that is still owed.
type keptLink struct {
	Owed   string `json:"owed"`
	Sealed []byte `json:"sealed"`
}

// linkFor is empty unless a link is kept for what the task is owed.
func (s *Service) linkFor(record *store.Record[delivery], t *task) (link webRequest, err error) {
	if kept := record.Value.Link; kept != nil && kept.Owed == t.Owed {
		err = s.open(record.Key, kept.Sealed, &link)
	}
	return link, err
}

// keepLink adds the link of an owed task that did not work to its delivery.
func (s *Service) keepLink(record *store.Record[delivery], t *task, o outcome) {
	if t.Owed != "" && !o.worked() && t.link == (webRequest{}) && o.link != (webRequest{}) {
		record.Value.Link = &keptLink{Owed: t.Owed, Sealed: s.seal(record.Key, o.link)}
	}
}

// tryLink gives the answer of the kept link in place of an outcome that is a refusal
// or an error page. The link goes second, since a credential that lasts gives a fresh one.
func (t *task) tryLink(ctx context.Context, room *egress.Room, o outcome) outcome {
	// The room is for one large answer.
	isErrorPage := o.response != nil && o.response.Status >= http.StatusBadRequest && len(o.response.Body) <= pageBytes
	if t.link == (webRequest{}) || o.err != nil || o.response != nil && !isErrorPage {
		return o
	}
	request, err := t.link.build(ctx, "", nil)
	if err != nil {
		return o
	}
	switch response, err := room.Fetch(request); {
	case err != nil:
		return outcome{err: err}
	case response.Status < http.StatusBadRequest || isDown(response):
		return outcome{response: response}
	default:
		return o
	}
}
