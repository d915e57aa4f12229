// Package access authenticates callers and decides which operations and wallets they may
// use.
package access

import (
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Via is the kind of credential that a caller showed.
type Via string

// The kinds of credential. OAuth stands for a connection's: an access token or an agent key.
const (
	Anonymous Via = "anonymous"
	OAuth     Via = "oauth"
	APIToken  Via = "api_token"
	Cookie    Via = "cookie"
)

// Caller is the result of authenticating one request. The records are those
// read at that moment; services never change them in place.
type Caller struct {
	account.Actor
	Via Via
	// Account is absent for an anonymous caller.
	Account store.Record[account.Account]
	// Connection is absent unless Via is OAuth.
	Connection store.Record[connection.Connection]
	// Settings are the zero value for an anonymous caller.
	Settings settings.Settings
}

// Nobody returns an anonymous caller.
func Nobody() *Caller { return &Caller{Via: Anonymous} }

// Wallets lists the wallets that the caller may use, oldest first.
func (c *Caller) Wallets() []account.Wallet {
	var usable []account.Wallet
	for _, w := range c.Account.Value.Wallets {
		if !w.Removed() && (c.Via != OAuth || c.Connection.Value.MayUse(w.ID)) {
			usable = append(usable, w)
		}
	}
	return usable
}

// Wallet finds one of Wallets. An empty id means the account's default if the
// caller was given it, else the oldest.
func (c *Caller) Wallet(id string) (account.Wallet, error) {
	usable := c.Wallets()
	if i := slices.IndexFunc(usable, func(w account.Wallet) bool { return w.ID == id }); i >= 0 {
		return usable[i], nil
	}
	if id != "" {
		return account.Wallet{}, fault.New(fault.WalletNotFound, "No wallet with that ID is available. list_wallets shows those that are.").
			Plainly("That wallet was removed, or is not one of yours.")
	}
	if len(usable) == 0 {
		return account.Wallet{}, fault.New(fault.WalletNotFound, "No wallet is available. The owner can add one, or share one with this app, in Satchel's web app.").
			Plainly("You have no wallet yet. Add one first.")
	}
	return *UsualWallet(usable, c.Account.Value.DefaultWalletID), nil
}

// UsualWallet is the one of an app's wallets that a call uses if it names none. It is nil if there are none.
func UsualWallet(usable []account.Wallet, defaultID string) *account.Wallet {
	if len(usable) == 0 {
		return nil
	}
	return &usable[max(0, slices.IndexFunc(usable, func(w account.Wallet) bool { return w.ID == defaultID }))]
}
