// Package wallet manages an account's wallets, and reads them through the port
// in port.go. Package payment pays through the same port.
package wallet

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

// sealPurpose keeps a connection string from opening as any other sealed value.
const sealPurpose = "wallet"

// Service holds the only code that can read a connection string.
type Service struct {
	Store     store.Store
	Keys      *vault.Keyring
	Connector Connector
	Linker    Linker
	Now       func() time.Time
	// Monitor, if set, is told whether wallets answer.
	Monitor *Monitor
}

// Status says whether a wallet is in use, and works.
type Status string

// The statuses.
const (
	Active  Status = "ACTIVE"
	Removed Status = "REMOVED"
	// These are what the latest call showed. The wallet is still tried.
	Unreachable       Status = "UNREACHABLE"
	Revoked           Status = "REVOKED"
	ConnectionExpired Status = "EXPIRED"
)

// Summary is what callers see of a wallet.
type Summary struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Status    Status    `json:"status" enum:"ACTIVE,UNREACHABLE,REVOKED,EXPIRED,REMOVED"`
	IsDefault bool      `json:"isDefault" doc:"Used when a call names no wallet"`
	Network   string    `json:"network"`
	CanSend   bool      `json:"canSend" doc:"False for a wallet that can only receive"`
	CreatedAt time.Time `json:"createdAt"`
	// DuplicateOf is set only by List.
	DuplicateOf string   `json:"duplicateOf,omitempty" doc:"Another wallet with the same connection: count their balance once"`
	Cannot      []string `json:"cannot,omitempty" doc:"What its connection does not allow: show_balance, receive, list_history, check_payments"`
	// These, and the statuses of a problem, are set only by ListWithHealth.
	LastAnsweredAt *time.Time `json:"lastAnsweredAt,omitempty" doc:"The latest answer on record"`
	Problem        string     `json:"problem,omitempty" doc:"What was wrong at the latest call"`
}

// List returns the caller's wallets, oldest first.
func (s *Service) List(c *access.Caller) []Summary {
	summaries, originals := []Summary{}, s.duplicates(c)
	for _, w := range c.Wallets() {
		summary := summarize(c, w)
		summary.DuplicateOf = originals[w.ID]
		summaries = append(summaries, summary)
	}
	return summaries
}

// Removed returns the wallets that the owner can restore.
func (s *Service) Removed(c *access.Caller) []Summary {
	summaries := []Summary{}
	for _, w := range c.Account.Value.Wallets {
		if w.Removed() && c.Via == access.Cookie {
			summaries = append(summaries, summarize(c, w))
		}
	}
	return summaries
}

func summarize(c *access.Caller, w account.Wallet) Summary {
	implied, _ := c.Wallet("")
	summary := Summary{
		ID: w.ID, Name: w.Name, Status: Active, IsDefault: w.ID == implied.ID,
		Network: w.Network, CanSend: w.CanSend, Cannot: w.Cannot, CreatedAt: w.CreatedAt.UTC(),
	}
	if w.Removed() {
		summary.Status = Removed
	}
	return summary
}

// Open unseals a wallet, removed or not. The caller has checked who may use it.
func (s *Service) Open(accountID string, w account.Wallet) (Remote, error) {
	remote, err := s.openUnmonitored(accountID, w)
	if err != nil || s.Monitor == nil {
		return remote, err
	}
	return monitored{remote, s.Monitor, accountID, w.ID}, nil
}

func (s *Service) openUnmonitored(accountID string, w account.Wallet) (Remote, error) {
	connectionString, err := s.unseal(accountID, w)
	if err != nil {
		return nil, err
	}
	return s.Connector.Open(connectionString, w.Dialect)
}

// Reseal moves an account's wallets to the newest key.
func (s *Service) Reseal(ctx context.Context, accountID string) error {
	return store.Retry(ctx, func() error {
		record := account.At(accountID)
		if err := store.Load(ctx, s.Store, record); err != nil {
			return err
		}
		changed := false
		for i, w := range record.Value.Wallets {
			if s.Keys.Current(w.Sealed) {
				continue
			}
			connectionString, err := s.unseal(accountID, w)
			if err != nil {
				return err
			}
			record.Value.Wallets[i].Sealed, changed = s.seal(accountID, w.ID, connectionString), true
		}
		if !changed {
			return nil
		}
		return store.Save(ctx, s.Store, record.Put())
	})
}

func (s *Service) seal(accountID, walletID, connectionString string) []byte {
	return s.Keys.Seal([]byte(connectionString), sealPurpose, accountID, walletID)
}

func (s *Service) unseal(accountID string, w account.Wallet) (string, error) {
	plain, err := s.Keys.Open(w.Sealed, sealPurpose, accountID, w.ID)
	if err != nil {
		return "", fmt.Errorf("unseal wallet %s: %w", w.ID, err)
	}
	return string(plain), nil
}

// Balance is what a wallet can spend, rounded down.
type Balance struct {
	WalletID    string `json:"walletId"`
	WalletName  string `json:"walletName"`
	BalanceSats int64  `json:"balanceSats"`
}

// Balance asks the wallet. An empty walletID means the caller's default.
func (s *Service) Balance(ctx context.Context, c *access.Caller, walletID string) (Balance, error) {
	w, remote, err := s.reach(c, walletID)
	if err != nil {
		return Balance{}, err
	}
	balance, err := remote.Balance(ctx)
	if err != nil {
		return Balance{}, err
	}
	return Balance{WalletID: w.ID, WalletName: w.Name, BalanceSats: balance.SatsDown()}, nil
}

func (s *Service) reach(c *access.Caller, walletID string) (account.Wallet, Remote, error) {
	w, err := c.Wallet(walletID)
	if err != nil {
		return w, nil, err
	}
	remote, err := s.Open(c.AccountID, w)
	return w, remote, err
}
