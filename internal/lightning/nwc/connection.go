package nwc

import (
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	// MaxRelays bounds the sockets that one wallet keeps.
	MaxRelays = 8
	// maxConnectionBytes keeps the account's record, which holds them all, small.
	maxConnectionBytes = 2048
)

// Connection is a parsed connection string. Only Reveal gives its secret.
type Connection struct {
	// Wallet is the wallet service's public key, in hex.
	Wallet string
	Relays []string
	Secret *nostrkey.Secret
}

// ParseConnection reads a connection string as wallets write it and people
// paste it. Its errors name the cause and never quote the text.
func ParseConnection(text string) (Connection, error) {
	text = pasted.Token(text)
	if len(text) > maxConnectionBytes {
		return Connection{}, errTooLong()
	}
	if text == "" {
		return Connection{}, badConnection("is empty")
	}
	rest, ok := cutScheme(text)
	if !ok {
		return Connection{}, badConnection("must start with “nostr+walletconnect”. Wallets show it under Nostr Wallet Connect, NWC or App Connections")
	}
	key, query, _ := strings.Cut(rest, "?")
	query, _, _ = strings.Cut(query, "#")
	var c Connection
	var err error
	if c.Wallet, err = nostrkey.ParsePublic(strings.TrimSuffix(key, "/")); err != nil {
		return Connection{}, badConnection("has a wallet key that %v. Copy all of it from the wallet again", err)
	}
	if c.Relays, err = parseRelays(pasted.Parameter(query, "relay")); err != nil {
		return Connection{}, err
	}
	switch secrets := slices.Compact(pasted.Parameter(query, "secret")); len(secrets) {
	case 0:
		return Connection{}, badConnection("has no secret. Copy all of it from the wallet again")
	case 1:
		if c.Secret, err = nostrkey.ParseSecret(secrets[0]); err != nil {
			return Connection{}, badConnection("has a secret that %v. Copy all of it from the wallet again", err)
		}
	default:
		return Connection{}, badConnection("has more than one secret. Paste one string only")
	}
	// Encoding lengthens it, and the clean form must parse too.
	if len(c.Reveal()) > maxConnectionBytes {
		return Connection{}, errTooLong()
	}
	return c, nil
}

func errTooLong() error { return badConnection("is longer than %d characters", maxConnectionBytes) }

func cutScheme(text string) (string, bool) {
	// A whole string is percent-encoded when it is copied out of a link.
	if decoded, err := url.PathUnescape(text); err == nil && !strings.Contains(text, ":") {
		text = decoded
	}
	if rest, ok := pasted.CutScheme(text, "nostr+walletconnect"); ok {
		return rest, true
	}
	return pasted.CutScheme(text, "nostrwalletconnect")
}

func parseRelays(values []string) ([]string, error) {
	var relays []string
	for _, value := range values {
		u, err := url.Parse(value)
		if err != nil || u.Scheme != "wss" && u.Scheme != "ws" || u.Hostname() == "" || u.User != nil || pasted.Token(value) != value {
			return nil, badConnection("has a relay that is not a wss:// URL")
		}
		u.Host, u.Fragment = strings.ToLower(u.Host), ""
		if u.Path == "/" {
			u.Path = ""
		}
		if !slices.Contains(relays, u.String()) {
			relays = append(relays, u.String())
		}
	}
	switch {
	case len(relays) == 0:
		return nil, badConnection("names no relay. Copy all of it from the wallet again")
	case len(relays) > MaxRelays:
		return nil, badConnection("names more than %d relays", MaxRelays)
	}
	return relays, nil
}

func badConnection(format string, args ...any) error {
	return fault.New(fault.InvalidArgument, "The connection string %s.", fmt.Sprintf(format, args...))
}

// Reveal returns the clean form of the string, secret and all, for sealing.
func (c Connection) Reveal() string {
	return "nostr+walletconnect://" + c.Wallet + "?" + url.Values{"relay": c.Relays, "secret": {c.Secret.Reveal()}}.Encode()
}

func (c Connection) String() string { return "[connection to wallet " + c.Wallet + "]" }

// LogValue keeps the secret, and any token in a relay's URL, out of logs.
func (c Connection) LogValue() slog.Value { return slog.StringValue(c.String()) }
