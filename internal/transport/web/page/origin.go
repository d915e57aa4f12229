package page

import (
	"net/http"
	"strings"
	"unicode"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// Home is the owner's first page.
const Home = "/wallet"

// SameOrigin refuses a request that would change something if it comes from
// another origin. Another port of the same host is another origin.
func (k *Kit) SameOrigin(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	// Behind a tunnel the Host header may differ from what the browser sees.
	if err := protection.AddTrustedOrigin(k.Endpoint); err != nil {
		panic("page: the endpoint is not an origin: " + err.Error())
	}
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		k.Error(w, r, fault.New(fault.Forbidden, "This request came from another site, so Satchel changed nothing."))
	}))
	return protection.Handler(next)
}

// LocalPath returns next if it is a path on this site, and Home otherwise, so
// that a link cannot use a sign-in to send someone elsewhere.
func LocalPath(next string) string {
	// Browsers read a backslash as a slash and skip control characters, and
	// http.Redirect cleans dot segments.
	path, _, _ := strings.Cut(next, "?")
	if !strings.HasPrefix(path, "/") || strings.Contains(path, "//") || strings.Contains(path, `\`) || strings.ContainsFunc(next, unicode.IsControl) {
		return Home
	}
	return next
}
