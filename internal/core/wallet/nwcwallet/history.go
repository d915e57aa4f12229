package nwcwallet

import (
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// History makes as many requests as the page takes.
func (r remote) History(ctx context.Context, paging store.Paging) (store.Page[wallet.Record], error) {
	var page store.Page[wallet.Record]
	cursor, err := parseHistoryCursor(paging.Cursor)
	if err != nil {
		return page, err
	}
	for len(page.Items) < paging.Limit {
		want := min(paging.Limit-len(page.Items), nwc.MaxPage)
		listed, err := cursor.advance(ctx, r.client, want)
		for _, tx := range listed {
			page.Items = append(page.Items, classify(tx, fromList))
		}
		if err != nil || len(listed) < want {
			return page, portError(err)
		}
	}
	page.Next = cursor.String()
	return page, nil
}

// historyCursor is a position in a history. Wallets page by offset, so the time
// of the newest entry is pinned, or each new payment would shift the pages.
type historyCursor struct {
	offset    int
	untilUnix int64
	// newest is a checksum of the newest entry. It exposes a wallet that ignores
	// the offset, whose pages would otherwise repeat for ever.
	newest uint32
}

const cursorFormat = " %d %d %d"

func (c *historyCursor) String() string {
	return fmt.Sprintf(cursorFormat, c.offset, c.untilUnix, c.newest)
}

func parseHistoryCursor(text string) (*historyCursor, error) {
	c := new(historyCursor)
	if text == "" {
		return c, nil
	}
	_, err := fmt.Sscanf(text, cursorFormat, &c.offset, &c.untilUnix, &c.newest)
	if err != nil || c.offset <= 0 || c.offset > math.MaxInt32 || c.untilUnix < 0 || c.String() != text {
		return nil, store.ErrBadCursor
	}
	return c, nil
}

// advance reads up to want entries and moves past them.
func (c *historyCursor) advance(ctx context.Context, client *nwc.Wallet, want int) ([]nwc.Transaction, error) {
	page, err := client.Transactions(ctx, nwc.Filter{Offset: c.offset, Until: time.Unix(c.untilUnix, 0)})
	if err != nil || len(page) == 0 {
		return nil, err
	}
	first := crc32.ChecksumIEEE(fmt.Append(nil, page[0].Direction, page[0].PaymentHash, page[0].Invoice, page[0].Amount, page[0].CreatedAt.Unix()))
	switch {
	case c.offset == 0:
		c.newest = first
		for _, tx := range page {
			c.untilUnix = max(c.untilUnix, tx.CreatedAt.Unix())
		}
	case first == c.newest:
		page = page[min(c.offset, len(page)):]
	}
	page = page[:min(want, len(page))]
	c.offset += len(page)
	return page, nil
}
