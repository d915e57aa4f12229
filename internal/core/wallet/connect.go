package wallet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
)

const (
	// IDKind begins the ID of every wallet.
	IDKind = account.WalletIDKind
	// MaxWallets is how many an account may have in use.
	MaxWallets = 20
	// maxKept bounds the account's record, which also holds removed wallets.
	maxKept = 2 * MaxWallets
	// keepRemoved outlasts the reconciliation of a removed wallet's payments.
	keepRemoved = 30 * 24 * time.Hour
)

// Add checks a connection string against the wallet itself, then seals it. An
// empty name means the wallet's own.
func (s *Service) Add(ctx context.Context, c *access.Caller, name, connectionString string) (Summary, error) {
	if err := c.RequireFresh(); err != nil {
		return Summary{}, err
	}
	return s.add(ctx, c, ids.New(IDKind, s.Now()), name, connectionString)
}

func (s *Service) add(ctx context.Context, c *access.Caller, id, name, connectionString string) (Summary, error) {
	name, err := checkName(name)
	if err != nil {
		return Summary{}, err
	}
	if err := checkRoom(&c.Account.Value); err != nil {
		return Summary{}, err
	}
	found, err := s.Connector.Probe(ctx, connectionString)
	if err != nil {
		return Summary{}, err
	}
	alias, _ := checkName(found.Alias)
	w := account.Wallet{ID: id, Name: cmp.Or(name, alias, "Wallet"), CreatedAt: s.Now().UTC()}
	s.connect(c.AccountID, &w, found)
	return s.update(ctx, c, "wallet.added", func(current *access.Caller) (*account.Wallet, string, error) {
		a := &current.Account.Value
		if a.Wallet(w.ID) != nil {
			return a.Wallet(w.ID), "added", nil // An earlier try was committed, and its answer lost.
		}
		if err := cmp.Or(s.checkNotHeld(a, &w), s.makeRoom(a)); err != nil {
			return nil, "", err
		}
		a.Wallets = append(a.Wallets, w)
		return a.Wallet(w.ID), "added", nil
	})
}

// Replace gives a wallet a new connection string. Its name, rules, addresses
// and the apps that may use it stay.
func (s *Service) Replace(ctx context.Context, c *access.Caller, walletID, connectionString string) (Summary, error) {
	if err := c.RequireFresh(); err != nil {
		return Summary{}, err
	}
	if _, err := named(c, walletID); err != nil {
		return Summary{}, err
	}
	found, err := s.Connector.Probe(ctx, connectionString)
	if err != nil {
		return Summary{}, err
	}
	replaced, err := s.edit(ctx, c, walletID, "wallet.reconnected", func(a *account.Account, w *account.Wallet) (string, error) {
		old := s.identity(a.ID, *w)
		s.connect(a.ID, w, found)
		if s.identity(a.ID, *w) == old {
			return "renewed the connection of", nil
		}
		w.ReplacedAt = s.Now().UTC()
		return "replaced the connection string of", s.checkNotHeld(a, w)
	})
	if err == nil && s.Monitor != nil {
		s.Monitor.saw(ctx, c.AccountID, walletID, nil)
		s.Monitor.storeLatest(ctx, c.AccountID, walletID)
	}
	return replaced, err
}

func (s *Service) connect(accountID string, w *account.Wallet, found Connection) {
	if held, err := s.unseal(accountID, *w); err != nil || held != found.ConnectionString {
		w.Sealed = s.seal(accountID, w.ID, found.ConnectionString)
	}
	w.Dialect, w.Network, w.CanSend = found.Dialect, string(found.Network), found.CanSend
	w.Cannot = nil
	for _, ability := range found.Cannot {
		w.Cannot = append(w.Cannot, string(ability))
	}
}

func checkRoom(a *account.Account) error {
	if len(slices.DeleteFunc(slices.Clone(a.Wallets), account.Wallet.Removed)) >= MaxWallets {
		return fault.New(fault.Conflict, "An account can have at most %d wallets. Remove one first.", MaxWallets)
	}
	return nil
}

func (s *Service) makeRoom(a *account.Account) error {
	if err := checkRoom(a); err != nil || len(a.Wallets) < maxKept {
		return err
	}
	i := slices.IndexFunc(a.Wallets, func(w account.Wallet) bool { return w.Removed() && s.Now().Sub(w.RemovedAt) > keepRemoved })
	if i < 0 {
		return fault.New(fault.Conflict, "Too many wallets were removed in the last 30 days. Restore one and replace its connection string instead.")
	}
	a.Wallets = slices.Delete(a.Wallets, i, i+1)
	return nil
}
