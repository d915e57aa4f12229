// Package account holds the account record, roles, and what owners set on their
// own account. Packages signin and admin build on it.
package account

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// IDKind is the prefix of every account ID.
const IDKind = "acct"

// ErrDisabled refuses every request of a disabled account.
var ErrDisabled = fault.New(fault.Forbidden, "This account is disabled. Ask the instance's administrator.")

// Account is read on every request and checked by every payment's commit. Keep it small.
type Account struct {
	ID        string    `json:"id"`
	Role      Role      `json:"role"`
	Disabled  bool      `json:"disabled,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	// Name is what the owner calls themselves. It is neither verified nor unique.
	Name string `json:"name,omitempty"`
	// Demo marks the sandbox's demo account, whose Nostr key nobody can sign with.
	Demo bool `json:"demo,omitempty"`
	// Pubkey is the account's Nostr key in hex, if it has one.
	Pubkey string `json:"pubkey,omitempty"`
	// Email is set only once it is verified.
	Email string `json:"email,omitempty"`
	// NotifiedEvents are the types of event that any webhook or device chose, so that
	// a commit needs no read to tell whether to add one. Package notify keeps it.
	NotifiedEvents []string `json:"notifiedEvents,omitempty"`
	// MailedEvents are those that go to Email. Nil means the default ones.
	MailedEvents *[]string `json:"mailedEvents,omitempty"`
	// Currency is the ISO 4217 code that is shown beside sats, if the owner chose one.
	Currency string `json:"currency,omitempty"`
	// Generation is part of every cookie and API token. Signing out everywhere raises it.
	Generation int `json:"generation,omitempty"`

	// Wallets are in order of age, removed ones included.
	Wallets         []Wallet `json:"wallets,omitempty"`
	DefaultWalletID string   `json:"defaultWalletId,omitempty"`

	// Paused stops all spending by agents.
	Paused bool `json:"paused,omitempty"`
	// These cap all connections together. Zero is no cap.
	DailyLimitSats   int64 `json:"dailyLimitSats,omitempty"`
	WeeklyLimitSats  int64 `json:"weeklyLimitSats,omitempty"`
	MonthlyLimitSats int64 `json:"monthlyLimitSats,omitempty"`
}

// HasPubkey reports whether the account has a Nostr key, and it is pubkey.
func (a *Account) HasPubkey(pubkey string) bool { return a.Pubkey != "" && a.Pubkey == pubkey }
