package purchase

import (
	"context"
	"errors"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// resealPage keeps a page of content within a few MiB.
const resealPage = 20

// Reseal moves an account's credentials and kept content to the newest key, so
// that retiring an older one does not lose what was paid for.
func (s *Service) Reseal(ctx context.Context, accountID string) error {
	resealBox := func(r *store.Record[box]) (changed bool, err error) { return s.reseal(r.Key, &r.Value.Sealed) }
	return errors.Join(
		resealAll(ctx, s.Store, keyOf(accountID, originPrefix), resealBox),
		resealAll(ctx, s.Store, keyOf(accountID, contentPrefix), resealBox),
		resealAll(ctx, s.Store, keyOf(accountID, deliveryPrefix), func(r *store.Record[delivery]) (changed bool, _ error) {
			if r.Value.Links == nil {
				return false, nil
			}
			return s.reseal(r.Key, &r.Value.Links)
		}),
		resealAll(ctx, s.Store, ledger.OrderAt(accountID, orderKind+"#").Key, func(r *store.Record[ledger.Order]) (changed bool, _ error) {
			for id, sealed := range r.Value.Challenges {
				moved, err := s.reseal(r.Key, &sealed)
				if err != nil {
					return false, err
				}
				r.Value.Challenges[id], changed = sealed, changed || moved
			}
			return changed, nil
		}))
}

func (s *Service) reseal(at store.Key, sealed *[]byte) (changed bool, _ error) {
	if s.Keys.Current(*sealed) {
		return false, nil
	}
	plain, err := s.Keys.Open(*sealed, at.Partition, at.Sort)
	if err == nil {
		*sealed = s.Keys.Seal(plain, at.Partition, at.Sort)
	}
	return err == nil, err
}

// resealAll saves each record whose key starts like prefix, if edit changes it.
func resealAll[T any](ctx context.Context, s store.Store, prefix store.Key, edit func(*store.Record[T]) (bool, error)) error {
	r := store.Range{Partition: prefix.Partition, Prefix: prefix.Sort, Paging: store.Paging{Limit: resealPage}}
	for {
		page, err := store.Query[T](ctx, s, r)
		if err != nil {
			return err
		}
		for _, record := range page.Items {
			stale := false
			err := store.Retry(ctx, func() error {
				if stale {
					if err := store.Load(ctx, s, record); err != nil || !record.Exists() {
						return err
					}
				}
				if changed, err := edit(record); !changed {
					return err
				}
				stale = true
				return store.Save(ctx, s, record.Put())
			})
			if err != nil {
				return err
			}
		}
		if r.Cursor = page.Next; r.Cursor == "" {
			return nil
		}
	}
}
