package payment

import (
	"github.com/satchel-mcp/satchel/internal/core/access"
)

// A connection that replaced several apps can have a record of one purchase from each. Unlike a
// key's, each has a history of its own, so a call goes on from one and heeds the others.

// OrderOfApp is OrderNamed for the record of the connection's i-th app ID alone. earlier is
// nil or another order of the same call, which then asks about no payment twice.
func OrderOfApp(caller *access.Caller, kind, name string, i int, earlier *Order) *Order {
	o := OrderNamed(caller, kind, name)
	if o.only = o.records[i]; earlier != nil {
		o.checks = earlier.checks
	}
	return o
}

// StoredForApp reports whether Find saw a record under the connection's i-th app ID.
func (o *Order) StoredForApp(i int) bool { return o.records[i].Exists() }

// checkOtherApps makes sure that what the caller read of the other records, after Find, still holds.
func (o *Order) checkOtherApps() error {
	for i, record := range o.records {
		if o.only != nil && record != o.only && record.Version != o.foundVersions[i] {
			return ErrOrderChanged
		}
	}
	return nil
}
