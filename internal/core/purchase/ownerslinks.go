package purchase

import (
	"context"
	"strings"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// A browser or an app may open a link that Satchel cannot. So the links to which a
// payment's credential was redirected are also kept as content that only the owner reads.

// linksSuffix sorts before an exchange's ID.
const linksSuffix = ".all"

func ownersLinksAt(accountID, paymentID string) *store.Record[box] {
	return contentAt(accountID, paymentID+linksSuffix)
}

// addOwnersLink gives the changes to a record that has been loaded.
func (s *Service) addOwnersLink(head *store.Record[box], next link) ([]store.Change, error) {
	if next.Request.URL == "" {
		return nil, nil
	}
	var c content
	if s.Now().Before(head.Value.Until) {
		if err := s.open(head.Key, head.Value.Sealed, &c); err != nil {
			return nil, err
		}
	}
	lines := strings.FieldsFunc(c.OriginalLocation, func(r rune) bool { return r == '\n' })
	c = content{ID: next.PaymentID + linksSuffix, Until: s.Now().Add(paidShelf.keep), OriginalLocation: strings.Join(withLink(lines, next.Request.URL), "\n") + "\n"}
	return []store.Change{s.putContent(head, &c)}, nil
}

// whereLinksAre is a sentence for the app and a space, or empty if the owner has no links for that payment.
func (c *call) whereLinksAre(ctx context.Context, paymentID string) string {
	if _, err := c.loadContent(ctx, ownersLinksAt(c.caller.AccountID, paymentID)); err != nil {
		return ""
	}
	return "The owner can get the seller's links from the payment's page in Satchel. "
}
