// Package connection is an app's access to an account: the owner's consent, the terms that
// it sets, and its OAuth codes and tokens or its agent key.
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
	// Destination is where the code was sent. Unlike ClientName, it is verified.
	Destination client.Destination `json:"destination,omitzero"`
	// Role is the highest role that the app may act with. Empty means USER.
	Role account.Role `json:"role,omitempty"`
	// Epoch is the instance's epoch at consent. The connection ends when that changes.
	Epoch string `json:"epoch,omitempty"`

	// OwnersName is what the owner calls an OAuth app. A key's name is its ClientName.
	OwnersName string `json:"name,omitempty"`
	// KeyDigest is the hash of the agent key, if the connection has one.
	KeyDigest string `json:"keyDigest,omitempty"`

	// InheritedAppIDs are the AppIDs of the connections that this one replaced.
	InheritedAppIDs []string `json:"inheritedAppIds,omitempty"`
	// ResumedFrom has, by app ID, that app's last connection that had ended before it was replaced.
	ResumedFrom map[string]string `json:"resumedFrom,omitempty"`

	Terms

	EndedAt   time.Time `json:"endedAt,omitzero"`
	EndReason EndReason `json:"endReason,omitempty"`
	// ReplacedBy is the ID of the connection that took this one's place.
	ReplacedBy string `json:"replacedBy,omitempty"`
}

const (
	idKind         = "conn"
	sortPrefix     = "connection#"
	expiryList     = "connections.expiring"
	endlessKeyList = "connections.endless-keys"
)

// Listing puts a connection with an expiry in the list that Sweep reads. A key without
// one is listed for EndEverything, which finds OAuth connections by their usage.
func (c *Connection) Listing() store.Listing {
	switch {
	case !c.EndedAt.IsZero():
		return store.Listing{}
	case !c.ExpiresAt.IsZero():
		return store.Listing{List: expiryList, At: c.ExpiresAt}
	case c.HasKey():
		return store.Listing{List: endlessKeyList, At: c.CreatedAt}
	default:
		return store.Listing{}
	}
}

// At returns the connection's record, not yet loaded.
func At(accountID, connectionID string) *store.Record[Connection] {
	return store.At[Connection](store.Key{Partition: account.Partition(accountID), Sort: sortPrefix + connectionID})
}

// AppIDs name the app whose payments, keys, purchases and spending the
// connection has. An app's ID is that of its first connection, so it outlasts a
// replacement. Replacing several connections at once gives several. New
// payments go under the first.
func (c *Connection) AppIDs() []string {
	if len(c.InheritedAppIDs) == 0 {
		return []string{c.ID}
	}
	return c.InheritedAppIDs
}

// Live reports whether the connection has neither been ended nor expired.
func (c *Connection) Live(now time.Time) bool {
	return c.EndedAt.IsZero() && (c.ExpiresAt.IsZero() || now.Before(c.ExpiresAt))
}
