package bolt11

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/ecdsa"
	"github.com/btcsuite/btcd/btcutil/bech32"

	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	// MaxLength is the most that a QR code holds, and that lnd accepts.
	MaxLength = 7089
	// maxExpiry keeps times representable. Some payees write "never" as a huge number.
	maxExpiry = 100 * 365 * 24 * time.Hour
)

// Recognize reports whether text is meant as an invoice, valid or not.
func Recognize(text string) bool {
	text, _ = pasted.Destination(text)
	_, _, ok := cutNetwork(strings.ToLower(text))
	return ok && !strings.Contains(text, "@")
}

// Decode reads an invoice as people paste it, and checks its signature. It does
// not look at the clock. Every error is an INVALID_INVOICE that names the cause.
func Decode(text string) (*Invoice, error) {
	if reason := pasted.Unpayable(text); reason != "" {
		return nil, invalid("%s", reason)
	}
	text, _ = pasted.Destination(text)
	text = pasted.Token(text)
	if len(text) > MaxLength {
		return nil, invalid("The invoice is longer than %d characters.", MaxLength)
	}
	invoice := &Invoice{Text: strings.ToLower(text), Expiry: DefaultExpiry}
	if !Recognize(invoice.Text) {
		return nil, notAnInvoice(invoice.Text)
	}
	prefix, words, err := unpack(text)
	if err != nil {
		return nil, err
	}
	var amount string
	invoice.Network, amount, _ = cutNetwork(prefix)
	if invoice.Amount, err = parseAmount(amount); err != nil {
		return nil, err
	}
	signed, signature := words[:len(words)-signatureWords], words[len(words)-signatureWords:]
	invoice.CreatedAt = time.Unix(toNumber(signed[:timestampWords]), 0).UTC()
	if err := invoice.readFields(signed[timestampWords:]); err != nil {
		return nil, err
	}
	if err := invoice.checkSignature(toBytes(signature), signedHash(prefix, signed)); err != nil {
		return nil, err
	}
	if invoice.Blinded() {
		invoice.Payee = ""
	}
	return invoice, nil
}

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidInvoice, format, args...)
}

// notAnInvoice never quotes the text, which could be a secret pasted by mistake.
func notAnInvoice(text string) error {
	switch {
	case text == "":
		return invalid("The invoice is empty.")
	case strings.HasPrefix(text, "nostr"):
		return invalid("This is a Nostr link or a wallet's connection string, not an invoice.")
	case strings.Contains(text, "@"), strings.HasPrefix(text, "lnurl"):
		return invalid("This is a lightning address or an LNURL, not an invoice. wallet_send pays those.")
	default:
		return invalid("This is not a Lightning invoice, which starts with lnbc (or lntb, lntbs or lnbcrt on a test network).")
	}
}

func unpack(text string) (prefix string, words []byte, err error) {
	prefix, words, version, err := bech32.DecodeNoLimitWithVersion(text)
	_, badChecksum := errors.AsType[bech32.ErrInvalidChecksum](err)
	switch {
	case errors.Is(err, bech32.ErrMixedCase{}):
		return "", nil, invalid("The invoice mixes upper and lower case, so it was changed on the way. Copy it again.")
	case badChecksum, err == nil && version != bech32.Version0:
		return "", nil, invalid("The invoice's checksum is wrong: part of it is missing or mistyped. Copy all of it again.")
	case err != nil:
		return "", nil, invalid("The invoice is cut short, or has a character that invoices never contain. Copy all of it again.")
	case len(words) < timestampWords+signatureWords:
		return "", nil, invalid("The invoice is too short to hold a signature.")
	}
	return prefix, words, nil
}

func (i *Invoice) readFields(words []byte) error {
	var seen [1 << wordBits]bool
	for len(words) > 0 {
		if len(words) < fieldHeaderWords {
			return invalid("The invoice ends in the middle of a field.")
		}
		kind, end := words[0], fieldHeaderWords+int(toNumber(words[1:fieldHeaderWords]))
		if end > len(words) {
			return invalid("The invoice ends in the middle of a field.")
		}
		field := words[fieldHeaderWords:end]
		words = words[end:]
		if !lengthFits(kind, len(field)) {
			continue
		}
		// Nodes disagree on which of two hashes counts, so the wallet could pay
		// one while Satchel recorded the other.
		if seen[kind] && kind == fieldPaymentHash {
			return invalid("The invoice has more than one payment hash.")
		}
		if seen[kind] && kind != fieldRouteHint && kind != fieldBlindedPath {
			continue
		}
		seen[kind] = true
		if err := i.readField(kind, field); err != nil {
			return err
		}
	}
	switch {
	case !seen[fieldPaymentHash]:
		return invalid("The invoice has no payment hash.")
	case !seen[fieldPaymentSecret] && !i.Blinded():
		return invalid("The invoice has no payment secret. Ask the payee for one from an up-to-date wallet.")
	case seen[fieldDescription] == seen[fieldDescriptionHash]:
		return invalid("The invoice must have either a description or a description hash.")
	}
	return nil
}

// lengthFits is false for a fixed-size field of another length, which lnd skips.
func lengthFits(kind byte, words int) bool {
	switch kind {
	case fieldPaymentHash, fieldPaymentSecret, fieldDescriptionHash:
		return words == hashWords
	case fieldPayee:
		return words == keyWords
	default:
		return true
	}
}

func (i *Invoice) readField(kind byte, words []byte) error {
	switch kind {
	case fieldPaymentHash:
		i.PaymentHash = hex.EncodeToString(toBytes(words))
	case fieldPaymentSecret:
		i.PaymentSecret = hex.EncodeToString(toBytes(words))
	case fieldDescriptionHash:
		i.DescriptionHash = hex.EncodeToString(toBytes(words))
	case fieldPayee:
		i.Payee = hex.EncodeToString(toBytes(words))
	case fieldDescription:
		i.Description = strings.ToValidUTF8(string(toBytes(words)), "\uFFFD")
	case fieldExpiry:
		i.Expiry = time.Duration(min(toNumber(words), int64(maxExpiry/time.Second))) * time.Second
	case fieldFeatures:
		return checkFeatures(words)
	case fieldRouteHint:
		return i.readRouteHint(toBytes(words))
	case fieldBlindedPath:
		return i.readBlindedPath(toBytes(words))
	}
	return nil
}

const featureBlindedPaths = 262

// payableFeatures are those that an invoice may require: variable-length
// onions, payment secrets, multi-part payments, blinded routes, metadata and
// blinded paths.
// AMP is not among them: its preimage would prove nothing about the hash.
var payableFeatures = [...]int{8, 14, 16, 24, 48, featureBlindedPaths}

func checkFeatures(words []byte) error {
	for required := 0; required < len(words)*wordBits; required += 2 {
		set := words[len(words)-1-required/wordBits]>>(required%wordBits)&1 == 1
		if set && !slices.Contains(payableFeatures[:], required) {
			return invalid("The invoice requires feature %d, which Satchel does not support.", required)
		}
	}
	return nil
}

func (i *Invoice) readRouteHint(data []byte) error {
	if len(data)%hopBytes != 0 {
		return invalid("The invoice has a malformed route hint.")
	}
	var hint RouteHint
	for hop := range slices.Chunk(data, hopBytes) {
		terms := hop[keyBytes:]
		hint = append(hint, Hop{
			Node:             hex.EncodeToString(hop[:keyBytes]),
			ChannelID:        binary.BigEndian.Uint64(terms),
			FeeBaseMsat:      binary.BigEndian.Uint32(terms[8:]),
			FeePerMillion:    binary.BigEndian.Uint32(terms[12:]),
			CLTVExpiryBlocks: binary.BigEndian.Uint16(terms[16:]),
		})
	}
	if len(hint) > 0 {
		i.RouteHints = append(i.RouteHints, hint)
	}
	return nil
}

// readBlindedPath reads the fees that begin a path (bLIP 39). The rest is the wallet's to use.
func (i *Invoice) readBlindedPath(data []byte) error {
	if len(data) < minPathBytes {
		return invalid("The invoice has a malformed blinded path.")
	}
	i.BlindedPaths = append(i.BlindedPaths, BlindedPath{FeeBaseMsat: binary.BigEndian.Uint32(data), FeePerMillion: binary.BigEndian.Uint32(data[4:])})
	return nil
}

// checkSignature verifies against the payee that the invoice names, or else
// recovers the payee.
func (i *Invoice) checkSignature(signature, hash []byte) error {
	rs, recoveryID := signature[:64], signature[64]
	if i.Payee != "" {
		if !signedBy(i.Payee, rs, hash) {
			return invalid("The invoice's signature is not that of the payee that it names.")
		}
		return nil
	}
	payee, _, err := ecdsa.RecoverCompact(append([]byte{compactHeader + recoveryID}, rs...), hash)
	if err != nil || recoveryID > 3 {
		return invalid("The invoice's signature is not valid.")
	}
	i.Payee = hex.EncodeToString(payee.SerializeCompressed())
	return nil
}

func signedBy(payeeHex string, rs, hash []byte) bool {
	serialized, _ := hex.DecodeString(payeeHex)
	payee, err := btcec.ParsePubKey(serialized)
	var r, s btcec.ModNScalar
	if err != nil || r.SetByteSlice(rs[:32]) || s.SetByteSlice(rs[32:]) || s.IsOverHalfOrder() {
		return false
	}
	return ecdsa.NewSignature(&r, &s).Verify(hash, payee)
}
