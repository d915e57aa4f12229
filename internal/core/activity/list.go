package activity

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/oklog/ulid/v2"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Filter selects entries. Its zero value selects those of the whole instance.
type Filter struct {
	AccountID string
	Topic     Topic
	// From is included and Until is not. A zero bound is open.
	From, Until time.Time
	store.Paging
}

// List reads a page of entries, newest first. It reads about a page of each
// topic, however many entries there are. The cursor is the last entry's ID.
func List(ctx context.Context, s store.Store, f Filter) (store.Page[Entry], error) {
	var page store.Page[Entry]
	topics := Topics
	if f.Topic != "" {
		if !slices.Contains(Topics, f.Topic) {
			return page, fault.New(fault.InvalidArgument, "The topic must be one of %v.", Topics)
		}
		topics = []Topic{f.Topic}
	}
	r, err := f.idRange()
	if err != nil || r.empty() {
		return page, err
	}
	byTopic := make([][]store.Key, len(topics))
	var reads errgroup.Group
	for i, topic := range topics {
		reads.Go(func() (err error) {
			byTopic[i], err = r.newestKeys(ctx, s, f.AccountID, topic)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return page, err
	}
	keys := slices.Concat(byTopic...)
	slices.SortFunc(keys, func(a, b store.Key) int { return strings.Compare(idOf(b), idOf(a)) })
	if len(keys) > r.size {
		keys = keys[:r.size]
		page.Next = idOf(keys[r.size-1])
	}
	records, err := store.LoadExisting[Entry](ctx, s, keys)
	for _, record := range records {
		page.Items = append(page.Items, record.Value)
	}
	return page, err
}

// idRange is the entry IDs that a page may hold: from is included and before is not.
// An empty before is open.
type idRange struct {
	from, before string
	size         int
}

func (f Filter) idRange() (idRange, error) {
	r := idRange{from: ids.Floor(idKind, f.From), before: f.Cursor, size: f.Bounded().Limit}
	if f.Cursor != "" && !ids.Valid(idKind, f.Cursor) {
		return r, store.ErrBadCursor
	}
	if until := ids.Floor(idKind, f.Until); !f.Until.IsZero() && (r.before == "" || until < r.before) {
		r.before = until
	}
	return r, nil
}

func (r idRange) empty() bool { return r.before != "" && r.before <= r.from }

// newestKeys returns the keys of a topic's newest entries: one more than a page, if
// there are as many, which shows that another page follows.
func (r idRange) newestKeys(ctx context.Context, s store.Store, accountID string, topic Topic) ([]store.Key, error) {
	var keys []store.Key
	paging := store.Paging{Limit: r.size + 2} // The cursor's own entry may come first.
	for {
		page, err := r.read(ctx, s, accountID, topic, paging)
		if err != nil {
			return nil, err
		}
		for _, key := range page.Items {
			if r.before == "" || idOf(key) < r.before {
				keys = append(keys, key)
			}
		}
		if len(keys) > r.size || page.Next == "" {
			return keys, nil
		}
		paging.Cursor = page.Next
	}
}

func (r idRange) read(ctx context.Context, s store.Store, accountID string, topic Topic, paging store.Paging) (store.Page[store.Key], error) {
	if accountID == "" {
		return s.Listed(ctx, store.ListRange{List: topic.list(), From: timeOf(r.from), Until: timeOf(r.before), Descending: true, Paging: paging})
	}
	items, err := s.Query(ctx, store.Range{Partition: partition(accountID), Prefix: topic.prefix(), From: r.from, Until: r.before, Descending: true, Paging: paging})
	page := store.Page[store.Key]{Next: items.Next}
	for _, item := range items.Items {
		page.Items = append(page.Items, item.Key)
	}
	return page, err
}

func idOf(key store.Key) string {
	_, id, _ := strings.Cut(key.Sort, "#")
	return id
}

// timeOf is when an entry's ID was made, or the zero time for none.
func timeOf(id string) time.Time {
	parsed, err := ulid.Parse(strings.TrimPrefix(id, idKind+"_"))
	if err != nil {
		return time.Time{}
	}
	return parsed.Timestamp()
}
