package account

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// spent marks something that works once, for as long as it could still verify.
type spent struct {
	Until time.Time `json:"until"`
}

// DropAfter leaves an hour for clocks that disagree.
func (s spent) DropAfter() time.Time { return s.Until.Add(time.Hour) }

// spend returns the change that uses up a proof, or refusal if that was done.
func (s *Service) spend(ctx context.Context, proof string, until time.Time, refusal error) (store.Change, error) {
	mark := store.At[spent](store.Key{Partition: "spent#" + token.Digest(proof), Sort: "spent"})
	if err := store.Load(ctx, s.Store, mark); err != nil {
		return store.Change{}, err
	}
	if mark.Exists() {
		return store.Change{}, refusal
	}
	mark.Value.Until = until.UTC()
	return mark.Put(), nil
}
