package wallet

import (
	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// identity is the same for wallets that share a connection. One whose string cannot be
// read shares it with none, and must not stop the owner from managing the others.
func (s *Service) identity(accountID string, w account.Wallet) string {
	connectionString, err := s.unseal(accountID, w)
	if err != nil {
		return w.ID
	}
	identity, err := s.Connector.Identify(connectionString)
	if err != nil {
		return w.ID
	}
	return identity
}

// checkNotHeld refuses w if another wallet in use has the same connection.
func (s *Service) checkNotHeld(a *account.Account, w *account.Wallet) error {
	identity := s.identity(a.ID, *w)
	for _, other := range a.Wallets {
		if other.ID != w.ID && !other.Removed() && s.identity(a.ID, other) == identity {
			return fault.New(fault.Conflict, "This connection is already in use, as the wallet %s. Use that one, or make a new connection in the wallet’s own app.", a.WalletText(other.ID))
		}
	}
	return nil
}

// duplicates maps each of the caller's wallets that repeats an older one's connection
// to that one. An earlier version let accounts add a connection more than once.
func (s *Service) duplicates(c *access.Caller) map[string]string {
	wallets, first, originals := c.Wallets(), map[string]string{}, map[string]string{}
	if len(wallets) < 2 {
		return nil
	}
	for _, w := range wallets {
		identity := s.identity(c.AccountID, w)
		if original, seen := first[identity]; seen {
			originals[w.ID] = original
		} else {
			first[identity] = w.ID
		}
	}
	return originals
}
