package account

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// All reads a page of every account, newest first, for commands that work on the whole store.
func All(ctx context.Context, s store.Store, paging store.Paging) (store.Page[*store.Record[Account]], error) {
	return store.Listed[Account](ctx, s, store.ListRange{List: allList, Descending: true, Paging: paging.Bounded()})
}

// Users lists accounts, newest first, or finds one by its ID or Nostr key.
func (s *Service) Users(ctx context.Context, actor Actor, search string, paging store.Paging) (store.Page[Profile], error) {
	if err := actor.RequireRole(Viewer); err != nil {
		return store.Page[Profile]{}, err
	}
	records, err := s.search(ctx, strings.TrimSpace(search), paging)
	page := store.Page[Profile]{Next: records.Next}
	for _, record := range records.Items {
		page.Items = append(page.Items, record.Value.Profile())
	}
	return page, err
}

func (s *Service) search(ctx context.Context, search string, paging store.Paging) (found store.Page[*store.Record[Account]], err error) {
	if search == "" {
		return All(ctx, s.Store, paging)
	}
	id := strings.ToLower(search)
	if !strings.HasPrefix(id, idKind+"_") {
		pubkey, err := nostrkey.ParsePublic(search)
		if err != nil {
			return found, fault.New(fault.InvalidArgument, "The Nostr key %v.", err)
		}
		key := ownerAt(pubkey)
		if err := store.Load(ctx, s.Store, key); err != nil {
			return found, err
		}
		id = key.Value.AccountID
	}
	found.Items, err = store.LoadExisting[Account](ctx, s.Store, []store.Key{At(id).Key})
	return found, err
}

// SetRole changes another account's role.
func (s *Service) SetRole(ctx context.Context, actor Actor, accountID string, role Role) error {
	if err := actor.requireFreshRole(Admin); err != nil {
		return err
	}
	if !slices.Contains(Roles, role) {
		return fault.New(fault.InvalidArgument, "The role must be one of %v.", Roles)
	}
	return s.administer(ctx, actor, Admin, accountID, func(acct *Account) []store.Change {
		if acct.Role == role {
			return nil
		}
		summary := fmt.Sprintf("The role was changed from %s to %s.", acct.Role, role)
		acct.Role = role
		return s.audited(actor, acct.ID, "account.role_changed", summary)
	})
}

// SetDisabled shuts another account out, with all its apps, or lets it back in.
func (s *Service) SetDisabled(ctx context.Context, actor Actor, accountID string, disabled bool) error {
	if err := actor.RequireRole(Operator); err != nil {
		return err
	}
	kind, summary := "account.disabled", "The account was disabled."
	if !disabled {
		if err := actor.RequireFresh(); err != nil {
			return err
		}
		kind, summary = "account.enabled", "The account was enabled again."
	}
	return s.administer(ctx, actor, Operator, accountID, func(acct *Account) []store.Change {
		if acct.Disabled == disabled {
			return nil
		}
		acct.Disabled = disabled
		return s.audited(actor, acct.ID, kind, summary)
	})
}

// administer changes another's account. Nobody changes their own, and the
// commit holds only while the actor keeps the role, so even two administrators
// who demote each other at once leave one.
func (s *Service) administer(ctx context.Context, actor Actor, least Role, accountID string, edit func(*Account) []store.Change) error {
	if accountID == actor.AccountID {
		return fault.New(fault.Forbidden, "You cannot change your own role or disable yourself, so that an administrator always remains. Ask another administrator.")
	}
	own := At(actor.AccountID)
	return s.update(ctx, accountID, func(acct *Account) ([]store.Change, error) {
		if own.Value.Disabled {
			return nil, ErrDisabled
		}
		actor.Role = actor.Role.CappedAt(own.Value.Role)
		if err := actor.RequireRole(least); err != nil {
			return nil, err
		}
		if actor.Role != Admin && acct.Role.AtLeast(actor.Role) {
			return nil, fault.New(fault.Forbidden, "Only an administrator can change an account whose role is %s.", acct.Role)
		}
		if s.isNamedAdmin(acct) {
			return nil, fault.New(fault.Forbidden, "This account is the administrator that the instance's --admin setting names. Change that setting first.")
		}
		changes := edit(acct)
		if changes == nil {
			return nil, nil
		}
		return append(changes, own.Unchanged()), nil
	}, own)
}
