// Package account holds people's accounts and the ways they sign in.
package account

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	idKind  = "acct"
	allList = "accounts"
)

// Account is read on every request and checked by every payment, so it holds
// all that those need and stays small.
type Account struct {
	ID        string    `json:"id"`
	Role      Role      `json:"role"`
	Disabled  bool      `json:"disabled,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	// Pubkey is the account's Nostr key in hex, if it has one.
	Pubkey string `json:"pubkey,omitempty"`
	// Email is set only once it is verified.
	Email string `json:"email,omitempty"`
	// Generation is part of every cookie and API token. Signing out everywhere raises it.
	Generation int `json:"generation,omitempty"`

	// Wallets are in order of age, removed ones included.
	Wallets         []Wallet `json:"wallets,omitempty"`
	DefaultWalletID string   `json:"defaultWalletId,omitempty"`

	// Paused stops all spending by agents.
	Paused bool `json:"paused,omitempty"`
	// DailyLimitSats caps all connections together. Zero is no cap.
	DailyLimitSats int64 `json:"dailyLimitSats,omitempty"`
}

// Listing puts every account in the list of users.
func (a *Account) Listing() store.Listing { return store.Listing{List: allList, At: a.CreatedAt} }

// Partition holds the account's record and the small records around it.
func Partition(accountID string) string { return "account#" + accountID }

// At returns the account's record, not yet loaded.
func At(accountID string) *store.Record[Account] {
	return store.At[Account](store.Key{Partition: Partition(accountID), Sort: "account"})
}
