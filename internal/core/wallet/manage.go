package wallet

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Rename changes a wallet's name.
func (s *Service) Rename(ctx context.Context, c *access.Caller, walletID, name string) (Summary, error) {
	name, err := checkName(name)
	if err != nil {
		return Summary{}, err
	}
	if name == "" {
		return Summary{}, fault.New(fault.InvalidArgument, "The wallet's name cannot be empty.")
	}
	return s.edit(ctx, c, walletID, "wallet.renamed", func(_ *account.Account, w *account.Wallet) (string, error) {
		err := c.CheckRevision(w.Name, name)
		w.Name = name
		return "renamed", err
	})
}

// SetDefault chooses the wallet that is used when a call names none.
func (s *Service) SetDefault(ctx context.Context, c *access.Caller, walletID string) (Summary, error) {
	return s.edit(ctx, c, walletID, "wallet.preferred", func(a *account.Account, w *account.Wallet) (string, error) {
		err := c.CheckRevision(a.DefaultWalletID, w.ID)
		a.DefaultWalletID = w.ID
		return "chose", err
	})
}

// Remove hides a wallet from every app and stops its addresses, until the owner
// restores it.
func (s *Service) Remove(ctx context.Context, c *access.Caller, walletID string) (Summary, error) {
	return s.edit(ctx, c, walletID, "wallet.removed", func(a *account.Account, w *account.Wallet) (string, error) {
		w.RemovedAt = s.Now().UTC()
		// The form said whose spending moves, which depends on the default.
		return "removed", c.CheckRevision(a.DefaultWalletID, nil)
	})
}

// Restore undoes Remove. Apps regain the wallet, so it needs a fresh sign-in.
func (s *Service) Restore(ctx context.Context, c *access.Caller, walletID string) (Summary, error) {
	if err := c.RequireFresh(); err != nil {
		return Summary{}, err
	}
	return s.update(ctx, c, "wallet.restored", func(current *access.Caller) (*account.Wallet, string, error) {
		w := current.Account.Value.Wallet(walletID)
		if w == nil || !w.Removed() {
			return nil, "", fault.New(fault.WalletNotFound, "No removed wallet has that ID.").
				Plainly("This wallet is not a removed one. It may have been restored already.")
		}
		if err := checkRoom(&current.Account.Value); err != nil {
			return nil, "", err
		}
		if err := s.checkNotHeld(&current.Account.Value, w); err != nil {
			return nil, "", err
		}
		w.RemovedAt = time.Time{}
		return w, "restored", nil
	})
}

// SetRules replaces the rules that bind every app's payments from a wallet.
func (s *Service) SetRules(ctx context.Context, c *access.Caller, walletID string, rules policy.Rules) (Summary, error) {
	return s.editRules(ctx, c, walletID, func(policy.Rules) (policy.Rules, error) { return rules.Clean() })
}

// EditRules changes some of a wallet's rules and returns them all. edit is given
// the stored rules, again after a conflict, so a concurrent change is not lost.
func (s *Service) EditRules(ctx context.Context, c *access.Caller, walletID string, edit func(*policy.Rules)) (policy.Rules, error) {
	var edited policy.Rules
	_, err := s.editRules(ctx, c, walletID, func(rules policy.Rules) (_ policy.Rules, err error) {
		// The old rules must stay as they are, to tell whether the new ones are looser.
		rules = rules.Clone()
		edit(&rules)
		edited, err = rules.Clean()
		return edited, err
	})
	if err != nil {
		return policy.Rules{}, err
	}
	return edited, nil
}

func (s *Service) editRules(ctx context.Context, c *access.Caller, walletID string, next func(old policy.Rules) (policy.Rules, error)) (Summary, error) {
	return s.edit(ctx, c, walletID, "wallet.rules_changed", func(_ *account.Account, w *account.Wallet) (string, error) {
		rules, err := next(w.Rules)
		if err != nil {
			return "", err
		}
		if rules.MaxPaymentsPerHour != 0 {
			return "", fault.New(fault.InvalidArgument, "maxPaymentsPerHour is set on a connection, not on a wallet.")
		}
		if err := c.CheckRevision(w.Rules, rules); err != nil {
			return "", err
		}
		if rules.Loosens(w.Rules) {
			if err := c.RequireFresh(); err != nil {
				return "", err
			}
		}
		w.Rules = rules
		return "changed the rules of", nil
	})
}

// edit changes one of the caller's wallets. The change returns its verb for
// the audit trail.
func (s *Service) edit(ctx context.Context, c *access.Caller, walletID, kind string, change func(*account.Account, *account.Wallet) (string, error)) (Summary, error) {
	return s.update(ctx, c, kind, func(current *access.Caller) (*account.Wallet, string, error) {
		w, err := named(current, walletID)
		if err != nil {
			return nil, "", err
		}
		verb, err := change(&current.Account.Value, w)
		return w, verb, err
	})
}

// named does not fall back on the default: a change must say which wallet it means.
func named(c *access.Caller, walletID string) (*account.Wallet, error) {
	if walletID == "" {
		return nil, fault.New(fault.InvalidArgument, "The wallet's ID is missing.")
	}
	if _, err := c.Wallet(walletID); err != nil {
		return nil, err
	}
	return c.Account.Value.Wallet(walletID), nil
}

// update applies a change to a fresh read of the caller's account, and commits
// it with its activity entry. A change that changes nothing commits nothing.
func (s *Service) update(ctx context.Context, c *access.Caller, kind string, change func(current *access.Caller) (*account.Wallet, string, error)) (Summary, error) {
	current := *c
	var changed account.Wallet
	err := store.Retry(ctx, func() error {
		current.Account = *account.At(c.AccountID)
		if err := store.Load(ctx, s.Store, &current.Account); err != nil {
			return err
		}
		if !current.Account.Exists() {
			return fault.New(fault.NotFound, "There is no such account.")
		}
		before := current.Account.Value
		before.Wallets = slices.Clone(before.Wallets)
		w, verb, err := change(&current)
		if err != nil {
			return err
		}
		changed = *w
		after := &current.Account.Value
		mendDefault(after)
		if reflect.DeepEqual(&before, after) {
			return nil
		}
		entry := c.Audit(s.Now(), c.AccountID, kind, verb+" the wallet "+cmp.Or(before.WalletText(w.ID), after.WalletText(changed.ID)), differences(&before, after, changed)...)
		return store.Save(ctx, s.Store, append(entry, current.Account.Put())...)
	})
	if err != nil {
		return Summary{}, err
	}
	return summarize(&current, changed), nil
}

// differences are what a change did to a wallet, and to the choice of default.
func differences(before, after *account.Account, w account.Wallet) (changes []activity.Change) {
	if old := before.Wallet(w.ID); old != nil {
		changes = activity.Diff(values(*old), values(w))
	}
	if before.DefaultWalletID != after.DefaultWalletID {
		changes = append(changes, activity.Changed("default wallet", before.WalletText(before.DefaultWalletID), after.WalletText(after.DefaultWalletID)))
	}
	return changes
}

func values(w account.Wallet) []activity.Value {
	yesNo := map[bool]string{true: "yes", false: "no"}
	return append(account.RuleValues(w.Rules),
		activity.Value{Field: "name", Text: activity.Quote(w.Name)},
		activity.Value{Field: "network", Text: w.Network},
		activity.Value{Field: "can send", Text: yesNo[w.CanSend]},
		activity.Value{Field: "missing abilities", Text: strings.ReplaceAll(strings.Join(w.Cannot, ", "), "_", " ")})
}

// mendDefault makes the oldest wallet the default when no other is.
func mendDefault(a *account.Account) {
	if w := a.Wallet(a.DefaultWalletID); w != nil && !w.Removed() {
		return
	}
	a.DefaultWalletID = ""
	for _, w := range a.Wallets {
		if !w.Removed() {
			a.DefaultWalletID = w.ID
			return
		}
	}
}

// checkName also keeps a connection string, pasted into the wrong field, out of
// the store.
func checkName(name string) (string, error) {
	name = redact.Text(name)
	if utf8.RuneCountInString(strings.TrimSpace(name)) > label.MaxChars {
		return "", fault.New(fault.InvalidArgument, "The wallet's name is longer than %d characters.", label.MaxChars)
	}
	return label.Clean(name), nil
}
