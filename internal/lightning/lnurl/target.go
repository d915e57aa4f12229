// Package lnurl gets invoices from lightning addresses and LNURL-pay links
// (LUD-01, 06, 09, 10, 12, 16, 17 and 21).
package lnurl

import (
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/btcsuite/btcd/btcutil/bech32"

	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	// WellKnownPath and the name after it are where an address is described.
	WellKnownPath  = "/.well-known/lnurlp/"
	maxTargetBytes = 4096
)

var (
	nameForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9._+-]*[a-z0-9_][a-z0-9._+-]*$`) })
	hostForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])(:[0-9]{1,5})?$`)
	})
)

// Target is someone who can be asked for an invoice.
type Target struct {
	// Name is the part of an address before the @. It is empty for other links.
	Name string
	url  url.URL
	// schemeImplied is true if the text named neither http nor https.
	schemeImplied bool
}

// String is the same for every spelling: the address, or else the URL.
func (t Target) String() string {
	if t.Name != "" {
		return t.Name + "@" + t.url.Host
	}
	return t.url.String()
}

// Host is in lower case, with the port if there is one.
func (t Target) Host() string { return t.url.Host }

// Domain is the host without its port.
func (t Target) Domain() string { return t.url.Hostname() }

// Recognize reports whether text is meant as an address or an LNURL, valid or not.
func Recognize(text string) bool {
	text = strings.ToLower(unwrap(text))
	return strings.Contains(text, "@") || strings.HasPrefix(text, "lnurl")
}

// Parse reads a lightning address, a bech32 LNURL or an lnurlp: link, as people
// paste them. Its errors name the cause and never quote the text.
func Parse(text string) (Target, error) {
	if len(text) > maxTargetBytes {
		return Target{}, invalid("The address or LNURL is longer than %d characters.", maxTargetBytes)
	}
	if reason := pasted.Unpayable(text); reason != "" {
		return Target{}, invalid("%s", reason)
	}
	text = unwrap(text)
	lower := strings.ToLower(text)
	if link, ok := pasted.CutScheme(text, "lnurlp"); ok && strings.Contains(link, "/") {
		return parseURL("https://"+link, true)
	} else if ok {
		return Parse(link)
	}
	switch {
	case text == "":
		return Target{}, invalid("The lightning address or LNURL is missing.")
	case strings.HasPrefix(lower, "lnurlw:"), strings.HasPrefix(lower, "lnurlc:"), strings.HasPrefix(lower, "keyauth:"):
		return Target{}, errNotForPaying()
	case strings.Contains(lower, "@"):
		return parseAddress(lower)
	case strings.HasPrefix(lower, "lnurl1"):
		prefix, words, err := bech32.DecodeNoLimit(pasted.Token(lower))
		link, badBits := bech32.ConvertBits(words, 5, 8, false)
		if err != nil || badBits != nil || prefix != "lnurl" {
			return Target{}, invalid("The LNURL is cut short or mistyped. Copy all of it again.")
		}
		return parseURL(strings.TrimSpace(string(link)), false)
	default:
		return Target{}, invalid("This is neither a lightning address (name@example.com) nor an LNURL.")
	}
}

// unwrap also finds the LNURL in a web link that carries one for wallets.
func unwrap(text string) string {
	text, _ = pasted.Destination(text)
	if page, query, ok := strings.Cut(text, "?"); ok && strings.HasPrefix(strings.ToLower(page), "http") {
		if carried := pasted.Parameter(query, "lightning"); len(carried) > 0 {
			return carried[0]
		}
	}
	text, _ = pasted.CutScheme(text, "mailto")
	return strings.TrimLeft(text, "⚡\uFE0F ")
}

func parseAddress(address string) (Target, error) {
	name, host, _ := strings.Cut(address, "@")
	if !nameForm().MatchString(name) {
		return Target{}, invalid("The part of a lightning address before the @ has only letters, digits and . _ + -, and no spaces.")
	}
	host = strings.TrimSuffix(host, ".")
	if !hostForm().MatchString(host) {
		return Target{}, invalid("The part of a lightning address after the @ must be a domain, such as example.com. Write one with accents in its xn-- form.")
	}
	return parseURL("https://"+host+WellKnownPath+name, true)
}

func parseURL(link string, schemeImplied bool) (Target, error) {
	u, err := url.Parse(link)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.User != nil {
		return Target{}, invalid("The LNURL does not hold an https: URL.")
	}
	u.Host, u.Fragment = strings.ToLower(u.Host), ""
	if u.Scheme == "https" {
		u.Host = strings.TrimSuffix(u.Host, ":443")
	}
	u.Host = strings.TrimSuffix(u.Host, ".")
	switch {
	case !hostForm().MatchString(u.Host):
		return Target{}, invalid("The LNURL does not name a valid host.")
	case strings.HasSuffix(u.Hostname(), ".onion"):
		return Target{}, invalid("This payee is on Tor (.onion), which Satchel does not reach.")
	case u.Query().Get("tag") == "login":
		return Target{}, errNotForPaying()
	}
	target := Target{url: *u, schemeImplied: schemeImplied}
	// An LNURL for an address is that address, so that rules on payees and the
	// check for duplicates see one payee.
	if name, ok := strings.CutPrefix(u.Path, WellKnownPath); ok && u.RawQuery == "" && nameForm().MatchString(name) {
		target.Name = name
	}
	return target, nil
}

// Encode returns the bech32 form of a URL, in the upper case that suits QR codes.
func Encode(link string) string {
	encoded, _ := bech32.EncodeFromBase256("lnurl", []byte(link)) // Any bytes encode.
	return strings.ToUpper(encoded)
}

func errNotForPaying() error {
	return invalid("This LNURL is for withdrawing, signing in or opening a channel, not for paying.")
}

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidArgument, format, args...)
}
