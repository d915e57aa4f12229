package nip46

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const maxRelays = 8

// bunker is where a signer waits, as its bunker:// URI says.
type bunker struct {
	signer, secret string
	relays         []string
}

// parseBunker never quotes the text, which holds a secret.
func parseBunker(text string) (b bunker, given bool, err error) {
	if text = pasted.Token(text); text == "" {
		return b, false, nil
	}
	rest, ok := pasted.CutScheme(text, "bunker")
	if !ok {
		return b, true, fault.New(fault.InvalidArgument, "Paste the link from your signer that starts with bunker://. Never paste a secret key.")
	}
	key, query, _ := strings.Cut(rest, "?")
	if b.signer, err = nostrkey.ParsePublic(strings.Trim(key, "/")); err != nil {
		return b, true, fault.New(fault.InvalidArgument, "The key in the bunker link %v.", err)
	}
	b.secret = cmp.Or(pasted.Parameter(query, "secret")...)
	for _, relay := range pasted.Parameter(query, "relay") {
		u, err := url.Parse(relay)
		if err == nil && (u.Scheme == "wss" || u.Scheme == "ws") && u.Host != "" && len(b.relays) < maxRelays && !slices.Contains(b.relays, relay) {
			b.relays = append(b.relays, relay)
		}
	}
	if len(b.relays) == 0 {
		return b, true, fault.New(fault.InvalidArgument, "The bunker link names no relay that starts with wss://.")
	}
	return b, true, nil
}

func (s *Service) link(pubkey, secret string) string {
	params := url.Values{"relay": s.Relays, "secret": {secret}, "perms": {permission}, "name": {"Satchel"}, "url": {s.Tokens.Endpoint}}
	return "nostrconnect://" + pubkey + "?" + params.Encode()
}
