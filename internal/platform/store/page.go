package store

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// ErrBadCursor is what adapters return for a cursor that they did not give.
var ErrBadCursor = fault.New(fault.InvalidArgument, "The cursor is not one that this list gave. Start again without it.").
	Plainly("This link to older entries does not work. Apply the filter again to start from the newest.")

// The size of a page that a caller asks for.
const (
	DefaultPageSize = 20
	MaxPageSize     = 100
)

// Bounded applies the default and the largest page size to a caller's request.
func (p Paging) Bounded() Paging {
	if p.Limit <= 0 {
		p.Limit = DefaultPageSize
	}
	p.Limit = min(p.Limit, MaxPageSize)
	return p
}

// Query reads a page of records of one type.
func Query[T any](ctx context.Context, s Store, r Range) (Page[*Record[T]], error) {
	page, err := s.Query(ctx, r)
	if err != nil {
		return Page[*Record[T]]{}, err
	}
	records := make([]*Record[T], len(page.Items))
	for i, item := range page.Items {
		records[i] = At[T](item.Key)
		if err := records[i].decode(item); err != nil {
			return Page[*Record[T]]{}, err
		}
	}
	return Page[*Record[T]]{Items: records, Next: page.Next}, nil
}

// Listed reads a page of a list and then the records themselves. The list may
// lag, so a caller that acts on a record must check that it is still due.
func Listed[T any](ctx context.Context, s Store, r ListRange) (Page[*Record[T]], error) {
	page, err := s.Listed(ctx, r)
	if err != nil {
		return Page[*Record[T]]{}, err
	}
	records, err := LoadExisting[T](ctx, s, page.Items)
	return Page[*Record[T]]{Items: records, Next: page.Next}, err
}

// LoadExisting reads records of one type in one round trip and leaves out the
// absent ones. Beside an error, it returns those that could be read.
func LoadExisting[T any](ctx context.Context, s Store, keys []Key) ([]*Record[T], error) {
	records := make([]*Record[T], len(keys))
	loadables := make([]Loadable, len(keys))
	for i, key := range keys {
		records[i] = At[T](key)
		loadables[i] = records[i]
	}
	err := Load(ctx, s, loadables...)
	return slices.DeleteFunc(records, func(r *Record[T]) bool { return !r.Exists() }), err
}
