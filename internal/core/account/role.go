package account

import "slices"

// Role says what an account may do to the instance and to other accounts.
type Role string

// The roles, least first.
const (
	User     Role = "USER"
	Viewer   Role = "VIEWER"
	Operator Role = "OPERATOR"
	Admin    Role = "ADMIN"
)

// Roles lists the roles, least first.
var Roles = []Role{User, Viewer, Operator, Admin}

// AtLeast reports whether r is least or a higher role.
func (r Role) AtLeast(least Role) bool {
	return slices.Index(Roles, r) >= slices.Index(Roles, least)
}

// CappedAt returns the lesser of two roles, and never less than USER.
func (r Role) CappedAt(most Role) Role {
	return Roles[max(0, min(slices.Index(Roles, r), slices.Index(Roles, most)))]
}
