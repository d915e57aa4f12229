// Package connection ties an app to an account: what it was given, and the
// tokens that stand for that.
package connection

import (
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Connection is what the owner agreed to. Every payment's commit checks its
// version, so use and token rotation are kept in another record.
type Connection struct {
	ID         string    `json:"id"`
	AccountID  string    `json:"accountId"`
	ClientID   string    `json:"clientId"`
	ClientName string    `json:"clientName"`
	CreatedAt  time.Time `json:"createdAt"`
	// Destination is where the code was sent, the one verified fact about the app.
	Destination client.Destination `json:"destination,omitzero"`
	// Role is the most that the app may act as. Empty means USER.
	Role account.Role `json:"role,omitempty"`
	// Epoch must still be the instance's.
	Epoch string `json:"epoch,omitempty"`

	Scopes         []Scope      `json:"scopes"`
	AllWallets     bool         `json:"allWallets,omitempty"`
	WalletIDs      []string     `json:"walletIds,omitempty"`
	DailyLimitSats int64        `json:"dailyLimitSats,omitempty"`
	Rules          policy.Rules `json:"rules,omitzero"`

	// ExpiresAt, if set, ends the connection by itself.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	EndReason EndReason `json:"endReason,omitempty"`
}

// Scope is a permission that the owner gives an app.
type Scope string

// The scopes.
const (
	Read  Scope = "read"
	Write Scope = "write"
	Spend Scope = "spend"
)

// AllScopes lists the scopes in the order in which they are shown.
var AllScopes = []Scope{Read, Write, Spend}

const (
	idKind     = "conn"
	sortPrefix = "connection#"
	expiryList = "connections.expiring"
)

// Listing lets the sweep find a connection when its time is up.
func (c *Connection) Listing() store.Listing {
	if c.ExpiresAt.IsZero() || !c.EndedAt.IsZero() {
		return store.Listing{}
	}
	return store.Listing{List: expiryList, At: c.ExpiresAt}
}

// At returns the connection's record, not yet loaded.
func At(accountID, connectionID string) *store.Record[Connection] {
	return store.At[Connection](store.Key{Partition: account.Partition(accountID), Sort: sortPrefix + connectionID})
}

// Live reports whether the connection has neither been ended nor expired.
func (c *Connection) Live(now time.Time) bool {
	return c.EndedAt.IsZero() && (c.ExpiresAt.IsZero() || now.Before(c.ExpiresAt))
}

// Has reports whether the connection was given scope.
func (c *Connection) Has(scope Scope) bool { return slices.Contains(c.Scopes, scope) }

// MayUse reports whether the connection was given the wallet.
func (c *Connection) MayUse(walletID string) bool {
	return c.AllWallets || slices.Contains(c.WalletIDs, walletID)
}
