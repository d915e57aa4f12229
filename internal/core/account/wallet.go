package account

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/policy"
)

// WalletIDKind begins the ID of every wallet.
const WalletIDKind = "wal"

// Wallet is a wallet as the account's record holds it. Package wallet manages
// and reaches it.
type Wallet struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"createdAt"`
	// RemovedAt hides the wallet. It is kept so that the owner can restore it
	// and its payments can still be reconciled.
	RemovedAt time.Time `json:"removedAt,omitzero"`
	// ReplacedAt is when the wallet last got another connection, which may not see earlier payments.
	ReplacedAt time.Time `json:"replacedAt,omitzero"`
	// Sealed is the connection string, encrypted and bound to account and wallet.
	Sealed []byte `json:"sealed"`
	// Dialect, Network (a bolt11.Network) and CanSend are settled when the
	// connection string is given. Only the wallet's adapter reads Dialect.
	Dialect json.RawMessage `json:"dialect,omitempty"`
	Network string          `json:"network"`
	CanSend bool            `json:"canSend"`
	// Cannot holds each wallet.Ability that the connection was seen to lack.
	Cannot []string     `json:"cannot,omitempty"`
	Rules  policy.Rules `json:"rules,omitzero"`
}

// Removed reports whether the wallet is hidden.
func (w Wallet) Removed() bool { return !w.RemovedAt.IsZero() }

// CannotReceive reports whether the connection was seen to make no invoices.
func (w Wallet) CannotReceive() bool { return slices.Contains(w.Cannot, "receive") }

// Wallet finds a wallet, removed or not. It returns nil if there is none.
func (a *Account) Wallet(id string) *Wallet {
	i := slices.IndexFunc(a.Wallets, func(w Wallet) bool { return w.ID == id })
	if i < 0 {
		return nil
	}
	return &a.Wallets[i]
}
