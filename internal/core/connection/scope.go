package connection

import "strings"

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

// ScopeText is scopes as OAuth writes them.
func ScopeText(scopes []Scope) string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = string(scope)
	}
	return strings.Join(names, " ")
}
