package admin

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// looksLikeKey matches a search that was meant as a Nostr key, and not as a name.
var looksLikeKey = regexp.MustCompile(`^(nostr:|n(pub|sec|profile)1|[0-9a-f]{32})`)

// Users lists accounts, newest first, or finds them by name, ID or Nostr key.
func (s *Service) Users(ctx context.Context, actor account.Actor, search string, paging store.Paging) (store.Page[account.Profile], error) {
	if err := actor.RequireRole(account.Viewer); err != nil {
		return store.Page[account.Profile]{}, err
	}
	records, err := s.search(ctx, strings.TrimSpace(search), paging)
	page := store.Page[account.Profile]{Next: records.Next}
	for _, record := range records.Items {
		page.Items = append(page.Items, record.Value.Profile())
	}
	return page, err
}

func (s *Service) search(ctx context.Context, search string, paging store.Paging) (found store.Page[*store.Record[account.Account]], err error) {
	if search == "" {
		return account.All(ctx, s.Store, paging)
	}
	id := strings.ToLower(search)
	if pubkey, err := nostrkey.ParsePublic(search); err == nil {
		key := account.PubkeyOwnerAt(pubkey)
		if err := store.Load(ctx, s.Store, key); err != nil {
			return found, err
		}
		id = key.Value.AccountID
	} else if looksLikeKey.MatchString(id) {
		return found, fault.New(fault.InvalidArgument, "The Nostr key %v.", err)
	} else if !strings.HasPrefix(id, account.IDKind+"_") {
		return account.Named(ctx, s.Store, search, paging)
	}
	found.Items, err = account.LoadEach(ctx, s.Store, []string{id})
	return found, err
}

// Profiles returns those of the accounts that exist, by ID.
func (s *Service) Profiles(ctx context.Context, actor account.Actor, accountIDs []string) (map[string]account.Profile, error) {
	if err := actor.RequireRole(account.Viewer); err != nil {
		return nil, err
	}
	records, err := account.LoadEach(ctx, s.Store, accountIDs)
	profiles := map[string]account.Profile{}
	for _, record := range records {
		profiles[record.Value.ID] = record.Value.Profile()
	}
	return profiles, err
}

// SetRole changes another account's role.
func (s *Service) SetRole(ctx context.Context, actor account.Actor, accountID string, role account.Role) error {
	if err := actor.RequireFreshRole(account.Admin); err != nil {
		return err
	}
	if !slices.Contains(account.Roles, role) {
		return fault.New(fault.InvalidArgument, "The role must be one of %v.", account.Roles)
	}
	return s.updateOther(ctx, actor, account.Admin, accountID, func(acct *account.Account) ([]store.Change, error) {
		if acct.Role == role {
			return nil, nil
		}
		if err := actor.CheckRevision(acct.Role, role); err != nil {
			return nil, err
		}
		change := activity.Changed("role", string(acct.Role), string(role))
		acct.Role = role
		return actor.Audit(s.Now(), acct.ID, "account.role_changed", "changed the account", change), nil
	})
}

// SetDisabled disables or enables another account, and with it all its apps. Enabling
// needs a fresh sign-in.
func (s *Service) SetDisabled(ctx context.Context, actor account.Actor, accountID string, disabled bool) error {
	if err := actor.RequireRole(account.Operator); err != nil {
		return err
	}
	before, after := "enabled", "disabled"
	if !disabled {
		if err := actor.RequireFresh(); err != nil {
			return err
		}
		before, after = after, before
	}
	return s.updateOther(ctx, actor, account.Operator, accountID, func(acct *account.Account) ([]store.Change, error) {
		if acct.Disabled == disabled {
			return nil, nil
		}
		acct.Disabled = disabled
		return actor.Audit(s.Now(), acct.ID, "account."+after, after+" the account", activity.Implied("account", before, after)), nil
	})
}

// updateOther changes an account other than the actor's. The commit fails if the actor's
// own account has changed since it was read, so two administrators cannot demote each
// other at once.
func (s *Service) updateOther(ctx context.Context, actor account.Actor, minRole account.Role, accountID string, edit func(*account.Account) ([]store.Change, error)) error {
	if accountID == actor.AccountID {
		return fault.New(fault.Forbidden, "You cannot change your own role or disable yourself, so that an administrator always remains. Ask another administrator.")
	}
	actorAccount := account.At(actor.AccountID)
	return account.Update(ctx, s.Store, accountID, func(acct *account.Account) ([]store.Change, error) {
		if actorAccount.Value.Disabled {
			return nil, account.ErrDisabled
		}
		actor.Role = actor.Role.CappedAt(actorAccount.Value.Role)
		if err := actor.RequireRole(minRole); err != nil {
			return nil, err
		}
		if actor.Role != account.Admin && acct.Role.AtLeast(actor.Role) {
			return nil, fault.New(fault.Forbidden, "Only an administrator can change an account whose role is %s.", acct.Role)
		}
		if acct.HasPubkey(s.AdminPubkey) {
			return nil, fault.New(fault.Forbidden, "This account is the administrator that the instance's --admin setting names. Change that setting first.")
		}
		changes, err := edit(acct)
		if changes == nil {
			return nil, err
		}
		return append(changes, actorAccount.Unchanged()), nil
	}, actorAccount)
}
