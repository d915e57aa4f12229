package connection

import (
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// MaxPerAccount bounds an account's live connections.
const MaxPerAccount = 100

// liveIndex lists the IDs of an account's connections that have not been ended. Ended ones
// are never deleted, so without it a count would have to read them all.
type liveIndex struct {
	IDs []string `json:"ids"`
	// Revocations counts the times that the owner has revoked an OAuth app.
	Revocations int `json:"revocations,omitempty"`
}

func liveIndexAt(accountID string) *store.Record[liveIndex] {
	return store.At[liveIndex](store.Key{Partition: account.Partition(accountID), Sort: "connections"})
}

// checkLimit fails if adding one connection, and ending those that it replaces, would exceed
// MaxPerAccount.
func (r liveIndex) checkLimit(replaced ...string) error {
	if kept := slices.DeleteFunc(slices.Clone(r.IDs), func(id string) bool { return slices.Contains(replaced, id) }); len(kept) >= MaxPerAccount {
		return fault.New(fault.Conflict, "This account already has %d connected apps, which is the most. Revoke one under Connected apps first.", MaxPerAccount)
	}
	return nil
}

func (r *liveIndex) remove(id string) {
	r.IDs = slices.DeleteFunc(r.IDs, func(listed string) bool { return listed == id })
}
