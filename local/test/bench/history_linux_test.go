package bench

import (
	"context"
	"maps"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/server"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// itemCounter counts what a store reads, which unlike time is the same on any machine.
type itemCounter struct {
	store.Store
	read atomic.Int64
}

func (c *itemCounter) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	c.read.Add(int64(len(keys)))
	return c.Store.Get(ctx, keys...)
}

func (c *itemCounter) Query(ctx context.Context, r store.Range) (store.Page[store.Item], error) {
	page, err := c.Store.Query(ctx, r)
	c.read.Add(int64(len(page.Items)))
	return page, err
}

func (c *itemCounter) Listed(ctx context.Context, r store.ListRange) (store.Page[store.Key], error) {
	page, err := c.Store.Listed(ctx, r)
	c.read.Add(int64(len(page.Items)))
	return page, err
}

func TestListsAndTheChartReadNoMoreAsHistoryGrows(t *testing.T) {
	t.Parallel()
	counter := &itemCounter{Store: storetest.Bolt(t)}
	s := newScene(t, deployment{target: e2e.InProcess("counted", func(testing.TB) store.Store { return counter })})
	s.data = counter.Store.(server.Store)
	cookie := s.withCookie(s.owner)
	itemsRead := func() map[string]int64 {
		counts := map[string]int64{}
		for _, page := range historyPages {
			counter.read.Store(0)
			s.send(request{http.MethodGet, fillPath(page, maps.Clone(s.usual)), nil, cookie})
			counts[page] = counter.read.Load()
		}
		return counts
	}

	s.grow(size{payments: small.payments})
	if bars := s.owner.Do(http.MethodGet, "/wallet/payments", nil).Find("svg rect:has(title)").Length(); bars < historyDays-1 {
		t.Errorf("the chart has %d days, want a month", bars)
	}
	var oldest struct{ Activity []struct{} }
	s.owner.Call(http.MethodGet, "/api/account/activity?until="+time.Now().UTC().AddDate(0, 0, 1-historyDays).Format(time.RFC3339), nil, &oldest)
	if len(oldest.Activity) == 0 {
		t.Error("the activity does not go back a month")
	}

	before := itemsRead()
	s.grow(size{payments: 1_000})
	for page, read := range itemsRead() {
		// Growing also signs up two accounts, whose few entries the administrator sees.
		if read == 0 || read > before[page]+5 {
			t.Errorf("%s reads %d items with 100 payments, and %d with 1,100", page, before[page], read)
		}
	}
}
