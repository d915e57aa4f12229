package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// resealDelay outlasts any request that sealed something with the earlier key.
const resealDelay = time.Minute

// Resealing is the progress of sealing the stored secrets with a new key.
type Resealing struct {
	// KeyProof is sealed with that key, and becomes the instance's at the end.
	KeyProof []byte    `json:"keyProof"`
	StartsAt time.Time `json:"startsAt"`
	Cursor   string    `json:"cursor,omitempty"`
}

// reseal moves every account's secrets to the key in use, a page at a time, so
// that the earlier keys can be retired.
func (a *App) reseal(ctx context.Context) error {
	if proof := a.resealedTo.Load(); proof != nil && a.Keys.Current(*proof) {
		return nil
	}
	instance := InstanceAt()
	if err := store.Load(ctx, a.Store, instance); err != nil || !instance.Exists() {
		return err
	}
	for i := &instance.Value; !a.Keys.Current(i.KeyProof); {
		switch {
		case i.Resealing == nil || !a.Keys.Current(i.Resealing.KeyProof):
			i.Resealing = &Resealing{KeyProof: a.Keys.Seal(nil, keyProofUse), StartsAt: a.Now().Add(resealDelay)}
		case a.Now().Before(i.Resealing.StartsAt):
			return nil
		default:
			if err := a.resealPage(ctx, i); err != nil {
				return err
			}
		}
		if err := store.Save(ctx, a.Store, instance.Put()); errors.Is(err, store.ErrConflict) {
			return nil // Another run is resealing.
		} else if err != nil {
			return err
		}
	}
	a.resealedTo.Store(&instance.Value.KeyProof)
	return nil
}

func (a *App) resealPage(ctx context.Context, i *Instance) error {
	page, err := account.All(ctx, a.Store, store.Paging{Limit: store.MaxPageSize, Cursor: i.Resealing.Cursor})
	if errors.Is(err, store.ErrBadCursor) {
		i.Resealing.Cursor = "" // It came with a backup, from the other kind of store.
		return nil
	} else if err != nil {
		return err
	}
	if err := a.Notify.ResealPushKey(ctx); err != nil {
		return err
	}
	for _, record := range page.Items {
		id := record.Value.ID
		if err := errors.Join(a.Wallets.Reseal(ctx, id), a.Notify.Reseal(ctx, id), a.Purchases.Reseal(ctx, id)); err != nil {
			return fmt.Errorf("seal the secrets of %s anew: %w", id, err)
		}
	}
	if i.Resealing.Cursor = page.Next; page.Next == "" {
		i.KeyProof, i.Resealing = i.Resealing.KeyProof, nil
	}
	return nil
}
