package api

import "github.com/satchel-mcp/satchel/internal/core/access"

// Audience is those to whom a tool is listed. A model reads the list in every
// turn, so it holds only what that caller is likely to need.
type Audience int

// The audiences.
const (
	// Everyone who may use the tool.
	Everyone Audience = iota
	// Strangers call the public URL.
	Strangers
	// Writers have the write scope.
	Writers
)

// ListedTo reports whether the caller's tools/list has the operation.
func (op *Operation) ListedTo(caller *access.Caller) bool {
	switch {
	case !op.Tool || !op.OpenTo(caller):
		return false
	case op.OnlyFor == Strangers:
		return caller.Via == access.Anonymous
	case op.OnlyFor == Writers:
		return caller.Sees(access.Write, "")
	default:
		return true
	}
}

// OverMCP reports whether tools/call takes the operation's ID. The owner's
// operations need a cookie, which counts for nothing there.
func (op *Operation) OverMCP() bool { return op.Class != access.Owner }
