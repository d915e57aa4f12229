// Package connection ties an app to an account: what it was given, and the
// tokens that stand for that.
package connection

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/client"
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

	Terms

	EndedAt   time.Time `json:"endedAt,omitzero"`
	EndReason EndReason `json:"endReason,omitempty"`
}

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
