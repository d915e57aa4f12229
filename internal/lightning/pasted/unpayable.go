package pasted

import (
	"regexp"
	"strings"
	"sync"
)

const askInstead = "Ask the payee for a BOLT11 invoice (lnbc…) or a lightning address."

// onChain matches segwit, silent payment and base58 addresses, without their checksums.
var onChain = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((?i:(bc|tb|bcrt|sp|tsp)1[02-9ac-hj-np-z]{11,})|[123mn][1-9A-HJ-NP-Za-km-z]{25,34})$`)
})

// Unpayable explains a way to be paid in bitcoin that Satchel cannot use: what
// it is, and what to ask for. For any other text it returns "".
func Unpayable(text string) string {
	to, hasLightning := Destination(text)
	_, query, _ := strings.Cut(Token(text), "?")
	switch lower := strings.ToLower(to); {
	// The same name without the sign can be somebody else's lightning address.
	case strings.HasPrefix(strings.TrimLeft(to, "⚡\uFE0F "), "₿"):
		return "This is a BIP-353 name (₿name@domain), whose payment instructions are in DNS. It is not a lightning address, and Satchel cannot pay it. " + askInstead
	case !hasLightning && len(Parameter(query, "lno")) > 0, strings.HasPrefix(lower, "lno1") && !strings.Contains(to, "@"):
		return "This is a BOLT12 offer, which Satchel cannot pay. " + askInstead
	case strings.HasPrefix(lower, "lni1") && !strings.Contains(to, "@"):
		return "This is a BOLT12 invoice, which Satchel cannot pay. " + askInstead
	case !hasLightning:
		return "This bitcoin: link has no lightning parameter, and Satchel does not pay on-chain. " + askInstead
	case onChain().MatchString(to):
		return "This is an on-chain bitcoin address, and Satchel pays only over Lightning. " + askInstead
	default:
		return ""
	}
}
