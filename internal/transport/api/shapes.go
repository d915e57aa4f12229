package api

import "github.com/satchel-mcp/satchel/internal/platform/store"

// none is the input of an operation without arguments.
type none struct{}

type byID struct {
	ID string `json:"id"`
}

// Paging is the arguments of every list.
type Paging struct {
	Limit  int    `json:"limit,omitempty" minimum:"1" doc:"20 by default"`
	Cursor string `json:"cursor,omitempty" doc:"A result's nextCursor"`
}

func (p Paging) bounded() store.Paging { return store.Paging(p).Bounded() }

// done is the result of a change that has nothing else to tell.
type done struct {
	OK bool `json:"ok"`
}

func ok(err error) (done, error) { return done{OK: true}, err }

// each converts a list. An empty one is encoded as [], never null.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// items gives a page's items, encoded as [] when there are none.
func items[T any](page store.Page[T]) []T { return append([]T{}, page.Items...) }
