package account

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const allList = "accounts"

// Listing puts every account in the list of users.
func (a *Account) Listing() store.Listing { return store.Listing{List: allList, At: a.CreatedAt} }

// Partition is the store partition of the account and of its small records, such as
// connections and passkeys.
func Partition(accountID string) string { return "account#" + accountID }

// At returns the account's record, not yet loaded.
func At(accountID string) *store.Record[Account] {
	return store.At[Account](store.Key{Partition: Partition(accountID), Sort: "account"})
}

var errNoAccount = fault.New(fault.NotFound, "There is no account with that ID.")

// Load reads an account, and any other records in the same round trip.
func Load(ctx context.Context, s store.Store, accountID string, others ...store.Loadable) (*store.Record[Account], error) {
	acct := At(accountID)
	if err := store.Load(ctx, s, append(others, acct)...); err != nil {
		return nil, err
	}
	if !acct.Exists() {
		return nil, errNoAccount
	}
	return acct, nil
}

// LoadEach reads, once each and in order, those of the accounts that exist.
func LoadEach(ctx context.Context, s store.Store, accountIDs []string) ([]*store.Record[Account], error) {
	var keys []store.Key
	for _, id := range accountIDs {
		if key := At(id).Key; !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return store.LoadExisting[Account](ctx, s, keys)
}

// Update loads an account and others, calls edit, and commits the account with the changes
// that edit returns. It retries on a conflict. If edit returns no changes, nothing is
// written.
func Update(ctx context.Context, s store.Store, accountID string, edit func(*Account) ([]store.Change, error), others ...store.Loadable) error {
	return store.Retry(ctx, func() error {
		acct, err := Load(ctx, s, accountID, others...)
		if err != nil {
			return err
		}
		changes, err := edit(&acct.Value)
		if err != nil || len(changes) == 0 {
			return err
		}
		return store.Save(ctx, s, append(changes, acct.Put())...)
	})
}

// All reads a page of every account, newest first, for commands that work on the whole store.
func All(ctx context.Context, s store.Store, paging store.Paging) (store.Page[*store.Record[Account]], error) {
	return store.Listed[Account](ctx, s, store.ListRange{List: allList, Descending: true, Paging: paging.Bounded()})
}

// PubkeyOwner is the record that leads from a Nostr key to its account.
type PubkeyOwner struct {
	AccountID string `json:"accountId"`
}

// PubkeyOwnerAt returns the record of a key in hex, not yet loaded.
func PubkeyOwnerAt(pubkey string) *store.Record[PubkeyOwner] {
	return store.At[PubkeyOwner](store.Key{Partition: "pubkey#" + pubkey, Sort: "owner"})
}
