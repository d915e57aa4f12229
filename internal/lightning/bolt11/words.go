package bolt11

import (
	"crypto/sha256"
	"math"

	"github.com/btcsuite/btcd/btcutil/bech32"
)

// An invoice's data is a row of five-bit words.
const (
	wordBits       = 5
	timestampWords = 7
	hashWords      = 52
	keyWords       = 53
	signatureWords = 104
	// A field begins with one word of type and two of length.
	fieldHeaderWords = 3
	maxFieldWords    = 1<<(2*wordBits) - 1
)

// The field types that Satchel reads and writes.
const (
	fieldPaymentHash     = 1
	fieldRouteHint       = 3
	fieldFeatures        = 5
	fieldExpiry          = 6
	fieldDescription     = 13
	fieldPaymentSecret   = 16
	fieldPayee           = 19
	fieldBlindedPath     = 20
	fieldDescriptionHash = 23
)

const (
	keyBytes = 33
	hopBytes = keyBytes + 8 + 4 + 4 + 2
	// minPathBytes is a blinded path with no features and one hop with no data.
	minPathBytes = 4 + 4 + 2 + 8 + 8 + 2 + keyBytes + 1 + keyBytes + 1
	// compactHeader, plus the recovery ID, begins btcec's form of a signature.
	compactHeader = 27 + 4
)

// regroup cannot fail: it pads, and both sizes are valid.
func regroup(data []byte, fromBits, toBits uint8) []byte {
	regrouped, _ := bech32.ConvertBits(data, fromBits, toBits, true)
	return regrouped
}

func toWords(data []byte) []byte { return regroup(data, 8, wordBits) }

// toBytes drops the padding after the last whole byte.
func toBytes(words []byte) []byte { return regroup(words, wordBits, 8)[:len(words)*wordBits/8] }

// toNumber stops at the largest int64.
func toNumber(words []byte) int64 {
	var n int64
	for _, word := range words {
		if n > math.MaxInt64>>wordBits {
			return math.MaxInt64
		}
		n = n<<wordBits | int64(word)
	}
	return n
}

// numberWords writes n in as few words as it takes, and no fewer than width.
func numberWords(n int64, width int) []byte {
	var words []byte
	for ; n > 0 || len(words) < width; n >>= wordBits {
		words = append([]byte{byte(n & (1<<wordBits - 1))}, words...)
	}
	return words
}

func signedHash(prefix string, words []byte) []byte {
	hash := sha256.Sum256(append([]byte(prefix), regroup(words, wordBits, 8)...))
	return hash[:]
}
