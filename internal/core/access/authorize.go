package access

import (
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// Class is the kind of access that an operation requires.
type Class string

// The classes. Read, Write and Spend are the scopes of the same names.
const (
	Public Class = "public"
	Read   Class = "read"
	Write  Class = "write"
	Spend  Class = "spend"
	Owner  Class = "owner"
)

// Classes lists every class.
var Classes = []Class{Public, Read, Write, Spend, Owner}

const maintenanceRetry = time.Minute

var (
	readWriteScopes = []connection.Scope{connection.Read, connection.Write}

	errSignInRequired = fault.New(fault.Unauthenticated, "This needs a sign-in. Connect through /api/mcp with OAuth, or send an API token.")
	errOwnerOnly      = fault.New(fault.Forbidden, "Only the owner can do this, signed in to Satchel's web app. No token can.")
	errOnlyAppsPay    = fault.New(fault.ScopeRequired, "This needs the spend scope, which only an app connected through OAuth or an agent key can be given. API tokens and the web app's cookie never spend.")
	errUnknownClass   = fault.New(fault.Forbidden, "This operation has no access class, so nobody may call it.")
)

// Scopes lists what the caller's credential covers. The slice must not be changed.
func (c *Caller) Scopes() []connection.Scope {
	switch c.Via {
	case OAuth:
		return c.Connection.Value.Scopes
	case APIToken, Cookie:
		return readWriteScopes
	default:
		return nil
	}
}

// Authorize is the one place that decides whether a caller may use an operation
// of a class that needs at least a role.
func (c *Caller) Authorize(class Class, least account.Role) error {
	switch {
	case !slices.Contains(Classes, class):
		return errUnknownClass
	case class == Public && account.User.AtLeast(least):
		return nil
	case c.Via == Anonymous || c.Via == "":
		return errSignInRequired
	case class == Owner && c.Via != Cookie:
		return errOwnerOnly
	case class == Spend && c.Via != OAuth:
		return errOnlyAppsPay
	case class != Public && class != Owner && !slices.Contains(c.Scopes(), connection.Scope(class)):
		return fault.New(fault.ScopeRequired, "This needs the %s scope, which this connection was not given. The owner can add it under Connected apps.", class)
	}
	if err := c.RequireRole(least); err != nil {
		return err
	}
	// Maintenance does not block cookies, so owners can still pause and revoke.
	if c.Settings.Maintenance && c.Via != Cookie && (class == Spend || c.Role != account.Admin) {
		return fault.New(fault.Maintenance, "%s", strings.TrimSpace("This instance is down for maintenance, so nothing was done. "+c.Settings.Notice)).After(maintenanceRetry)
	}
	return nil
}

// Sees reports whether an operation is listed for the caller. Maintenance hides nothing,
// because clients cache lists for longer than it lasts.
func (c *Caller) Sees(class Class, least account.Role) bool {
	err := c.Authorize(class, least)
	return err == nil || fault.Is(err, fault.Maintenance)
}
