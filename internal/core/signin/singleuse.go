package signin

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// usedProof records that a Nostr event, a WebAuthn challenge or a claim link was used.
// Until is when it expires.
type usedProof struct {
	Until time.Time `json:"until"`
}

// DropAfter keeps the record an hour longer, to allow for clock skew.
func (p usedProof) DropAfter() time.Time { return p.Until.Add(time.Hour) }

// useOnce returns the change that marks proof as used, or errUsed if it already is.
func (s *Service) useOnce(ctx context.Context, proof string, until time.Time, errUsed error) (store.Change, error) {
	used := store.At[usedProof](store.Key{Partition: "spent#" + token.Digest(proof), Sort: "spent"})
	if err := store.Load(ctx, s.Store, used); err != nil {
		return store.Change{}, err
	}
	if used.Exists() {
		return store.Change{}, errUsed
	}
	used.Value.Until = until.UTC()
	return used.Put(), nil
}
