package signin

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// spent marks something that works once, for as long as it could still verify.
type usedProof struct {
	Until time.Time `json:"until"`
}

// DropAfter leaves an hour for clocks that disagree.
func (s usedProof) DropAfter() time.Time { return s.Until.Add(time.Hour) }

// spend returns the change that uses up a proof, or refusal if that was done.
func (s *Service) useOnce(ctx context.Context, proof string, until time.Time, refusal error) (store.Change, error) {
	used := store.At[usedProof](store.Key{Partition: "spent#" + token.Digest(proof), Sort: "spent"})
	if err := store.Load(ctx, s.Store, used); err != nil {
		return store.Change{}, err
	}
	if used.Exists() {
		return store.Change{}, refusal
	}
	used.Value.Until = until.UTC()
	return used.Put(), nil
}
