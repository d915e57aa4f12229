// Package l402 reads the challenge of a server that wants a Lightning payment,
// and writes the credential that shows it was made.
package l402

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// maxTokenBytes keeps the record that stores a challenge small.
const maxTokenBytes = 8 << 10

// maxOffers bounds the challenges that are read from one header.
const maxOffers = 64

// The schemes, in order of preference. LSAT is the older name.
var schemes = []string{"L402", "LSAT"}

// AWS renames the header of a server behind a REST API or a function URL.
var headers = []string{"WWW-Authenticate", "X-Amzn-Remapped-WWW-Authenticate"}

// Challenge is a token that becomes valid once its invoice is paid.
type Challenge struct {
	Scheme string `json:"scheme"`
	Token  string `json:"token"`
	// Invoice has not been decoded.
	Invoice string `json:"invoice"`
}

// Authorization is the header's value that proves the payment.
func (c Challenge) Authorization(preimageHex string) string {
	return c.Scheme + " " + c.Token + ":" + preimageHex
}

// Parse finds the challenge among an answer's headers. It returns nil and no
// error if there is none, and an error if there are only unusable ones.
func Parse(header http.Header) (*Challenge, error) {
	var offers []offer
	for _, name := range headers {
		for _, value := range header.Values(name) {
			offers = append(offers, slices.DeleteFunc(scan(value), offer.foreign)...)
		}
	}
	var flaw error
	for _, scheme := range schemes {
		for _, o := range offers {
			if !strings.EqualFold(o.scheme, scheme) {
				continue
			}
			c := &Challenge{Scheme: scheme, Token: cmp.Or(o.params["token"], o.params["macaroon"]), Invoice: o.params["invoice"]}
			if flaw = c.check(); flaw == nil {
				return c, nil
			}
		}
	}
	return nil, flaw
}

// check comes before paying, since a token that cannot be sent back is worthless.
func (c Challenge) check() error {
	var flaw string
	switch {
	case c.Invoice == "":
		flaw = "no invoice"
	case c.Token == "":
		flaw = "no token"
	case len(c.Token) > maxTokenBytes:
		flaw = "a token that is too long"
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		flaw = "a token that cannot be sent in a header"
	default:
		return nil
	}
	return fault.New(fault.UpstreamFailed, "The server's %s challenge has %s.", c.Scheme, flaw)
}

// offer is one challenge of any scheme, with its parameters' names in lower case.
type offer struct {
	scheme string
	params map[string]string
}

// foreign reports whether the offer is of a scheme that Satchel cannot answer.
func (o offer) foreign() bool {
	return !slices.ContainsFunc(schemes, func(scheme string) bool { return strings.EqualFold(o.scheme, scheme) })
}

const (
	spaces     = " \t"
	separators = spaces + ",;"
)

// scan splits a header into challenges. Beyond RFC 9110, it takes what servers
// also write: bare base64, single quotes, and spaces or semicolons for commas.
func scan(rest string) []offer {
	var offers []offer
	for {
		if rest = strings.TrimLeft(rest, separators); rest == "" {
			return offers
		}
		var word string
		word, rest = cutAt(rest, separators+"=")
		afterEquals, isParam := strings.CutPrefix(strings.TrimLeft(rest, spaces), "=")
		if !isParam && len(offers) == maxOffers {
			return offers
		}
		if !isParam {
			offers = append(offers, offer{scheme: word, params: map[string]string{}})
			continue
		}
		var value string
		value, rest = cutValue(strings.TrimLeft(afterEquals, spaces))
		if len(offers) > 0 {
			offers[len(offers)-1].params[strings.ToLower(word)] = value
		}
	}
}

func cutValue(text string) (value, rest string) {
	if text == "" || !slices.Contains([]byte(`"'`), text[0]) {
		return cutAt(text, separators)
	}
	var unquoted strings.Builder
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			return unquoted.String(), text[i+1:]
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unquoted.WriteByte(text[i])
	}
	return "", "" // A value that was cut short is no value.
}

func cutAt(text, stops string) (before, rest string) {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}
