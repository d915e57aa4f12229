package connection

import (
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// MaxPerAccount bounds an account's live connections.
const MaxPerAccount = 100

// roster lists the connections of an account that have not been ended. Ended
// ones are kept for good, so without it a count would have to read them all.
type roster struct {
	IDs []string `json:"ids"`
}

func rosterAt(accountID string) *store.Record[roster] {
	return store.At[roster](store.Key{Partition: account.Partition(accountID), Sort: "connections"})
}

// hasRoom refuses one more connection, in place of others, past MaxPerAccount.
func (r roster) hasRoom(replaced int) error {
	if len(r.IDs)-replaced >= MaxPerAccount {
		return fault.New(fault.Conflict, "This account already has %d connected apps, which is the most. Revoke one under Connected apps first.", MaxPerAccount)
	}
	return nil
}

func (r *roster) remove(id string) {
	r.IDs = slices.DeleteFunc(r.IDs, func(listed string) bool { return listed == id })
}
