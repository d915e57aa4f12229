package client

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
)

const maxURIBytes = 2000

// forbiddenSchemes run code in the browser, reach local files, or are not an
// app's to claim.
var forbiddenSchemes = []string{
	"about", "blob", "data", "file", "filesystem", "ftp", "intent", "jar", "javascript",
	"livescript", "mailto", "vbscript", "view-source", "ws", "wss",
}

// Kind is the sort of place that a redirect URI leads to.
type Kind string

// The kinds of destination.
const (
	Web      Kind = "web"
	Loopback Kind = "loopback"
	App      Kind = "app"
	// AgentKey marks a connection that the owner made directly, with no redirect.
	AgentKey Kind = "key"
)

// Destination is who receives the answer to a consent request.
type Destination struct {
	Kind Kind `json:"kind"`
	// Host is a host name. For an app it starts with the scheme, which alone
	// decides the program that opens it.
	Host string `json:"host"`
}

// SharesCookiesWith reports whether a browser could give the destination the
// cookies of an origin. Cookies ignore ports, and a program on one loopback name
// can send the browser on to itself under another.
func (d Destination) SharesCookiesWith(origin string) bool {
	u, err := url.Parse(origin)
	return err != nil || d.Host == u.Hostname() || d.Kind == Loopback && egress.Loopback(u.Hostname())
}

// DestinationOf says where a redirect URI leads. Its errors complete the
// sentence "The redirect URI …".
func DestinationOf(redirectURI string) (Destination, error) {
	if len(redirectURI) > maxURIBytes {
		return Destination{}, errors.New("is too long")
	}
	if !plainASCII(redirectURI) {
		return Destination{}, errors.New("has a space, a backslash or a character outside ASCII")
	}
	u, err := url.Parse(redirectURI)
	switch {
	case err != nil || u.Scheme == "" || !plainASCII(u.Host):
		return Destination{}, errors.New("is not an absolute URI")
	case strings.Contains(redirectURI, "#"):
		return Destination{}, errors.New("has a fragment")
	case u.User != nil:
		return Destination{}, errors.New("has a user name")
	case slices.Contains(forbiddenSchemes, u.Scheme):
		return Destination{}, errors.New("has a scheme that cannot receive a code")
	}
	host := strings.ToLower(u.Hostname())
	switch {
	case u.Scheme != "http" && u.Scheme != "https":
		return Destination{Kind: App, Host: strings.TrimSuffix(u.Scheme+"://"+host, "//")}, nil
	case egress.Loopback(host):
		return Destination{Kind: Loopback, Host: host}, nil
	case u.Scheme == "https" && host != "":
		return Destination{Kind: Web, Host: host}, nil
	default:
		return Destination{}, errors.New("must be https: with a host, or http: on localhost, 127.0.0.1 or [::1]")
	}
}

// plainASCII rules out what browsers and parsers read differently, and hosts
// that look like others.
func plainASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' })
}

// Allows reports whether the client registered redirectURI.
func (c *Client) Allows(redirectURI string) bool {
	if _, err := DestinationOf(redirectURI); err != nil {
		return false
	}
	wanted := matchable(redirectURI)
	return slices.Contains(c.RedirectDigests, uriDigest(redirectURI)) ||
		slices.ContainsFunc(c.RedirectURIs, func(registered string) bool { return matchable(registered) == wanted })
}

// matchable drops the port of a loopback URI, since a local program takes
// whichever one is free (RFC 8252, section 7.3).
func matchable(redirectURI string) string {
	u, err := url.Parse(redirectURI)
	if err != nil || u.Scheme != "http" {
		return redirectURI
	}
	u.Host = strings.TrimSuffix(u.Host, ":"+u.Port())
	if u.Path == "" {
		u.Path = "/"
	}
	return u.String()
}
