// Package bolt11 reads and writes Lightning invoices.
package bolt11

import (
	"crypto/sha256"
	"encoding/hex"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
)

// Network is the chain on which an invoice can be paid.
type Network string

// The networks.
const (
	Mainnet Network = "mainnet"
	Testnet Network = "testnet"
	Signet  Network = "signet"
	Regtest Network = "regtest"
)

// DefaultExpiry applies to an invoice that names none.
const DefaultExpiry = time.Hour

// MaxDescriptionBytes is the most that a field holds.
const MaxDescriptionBytes = maxFieldWords * wordBits / 8

// Invoice is a request for payment. Hashes, secrets and keys are lower-case hex.
type Invoice struct {
	// Text is the clean form: lower case, with nothing around it.
	Text    string
	Network Network
	// Amount is zero when the payer chooses it.
	Amount        msat.Amount
	PaymentHash   string
	PaymentSecret string
	// Payee is the key of the node that signed. It is empty if the invoice is
	// Blinded, since a throwaway key signs those.
	Payee string
	// Description is the payee's own words. It is empty if DescriptionHash is set.
	Description     string
	DescriptionHash string
	CreatedAt       time.Time
	Expiry          time.Duration
	RouteHints      []RouteHint
	BlindedPaths    []BlindedPath
}

// BlindedPath is what a path that hides the payee charges, over all its hops.
type BlindedPath struct{ FeeBaseMsat, FeePerMillion uint32 }

// Blinded reports whether the invoice hides its payee.
func (i *Invoice) Blinded() bool { return len(i.BlindedPaths) > 0 }

// RouteHint is a private path to the payee, in the order that money travels.
type RouteHint []Hop

// Hop is one channel of a RouteHint.
type Hop struct {
	Node             string
	ChannelID        uint64
	FeeBaseMsat      uint32
	FeePerMillion    uint32
	CLTVExpiryBlocks uint16
}

// ExpiresAt is the time from which the payee no longer accepts payment.
func (i *Invoice) ExpiresAt() time.Time { return i.CreatedAt.Add(i.Expiry) }

// DearestHintFee is the most that any route hint or blinded path charges to deliver
// amount: zero without any, and at most msat.Max. The payee decides which routes.
func (i *Invoice) DearestHintFee(amount msat.Amount) msat.Amount {
	var dearest msat.Amount
	for _, hint := range i.RouteHints {
		dearest = max(dearest, hint.fee(amount))
	}
	for _, path := range i.BlindedPaths {
		dearest = max(dearest, RouteHint{{FeeBaseMsat: path.FeeBaseMsat, FeePerMillion: path.FeePerMillion}}.fee(amount))
	}
	return dearest
}

// fee works back from the payee, since each hop also charges for carrying the
// fees of those after it.
func (h RouteHint) fee(amount msat.Amount) msat.Amount {
	var fee msat.Amount
	for _, hop := range slices.Backward(h) {
		fee = fee.Plus(msat.Amount(hop.FeeBaseMsat)).Plus(perMillion(amount.Plus(fee), hop.FeePerMillion))
	}
	return fee
}

func perMillion(amount msat.Amount, rate uint32) msat.Amount {
	const million = 1_000_000
	high, low := bits.Mul64(uint64(max(amount, 0)), uint64(rate))
	if high >= million {
		return msat.Max
	}
	share, _ := bits.Div64(high, low, million)
	return msat.Amount(min(share, uint64(msat.Max))) //nolint:gosec // At most Max.
}

// ProvesPayment reports whether the preimage is 32 bytes that hash to the
// payment hash. Wallets put all sorts of other things in its place.
func ProvesPayment(preimageHex, paymentHashHex string) bool {
	preimage, err := hex.DecodeString(preimageHex)
	if err != nil || len(preimage) != sha256.Size {
		return false
	}
	hash := sha256.Sum256(preimage)
	return strings.EqualFold(hex.EncodeToString(hash[:]), paymentHashHex)
}

// CleanHash returns a pasted payment hash in lower case, or false if it is none.
func CleanHash(text string) (string, bool) {
	text = strings.ToLower(pasted.Token(text))
	if hash, err := hex.DecodeString(text); err != nil || len(hash) != sha256.Size {
		return "", false
	}
	return text, true
}
