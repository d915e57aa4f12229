package bolt11

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/ecdsa"
	"github.com/btcsuite/btcd/btcutil/bech32"
)

// writtenFeatures requires variable-length onions and the payment secret.
const writtenFeatures = 1<<8 | 1<<14

// Encode signs an invoice with the payee's key. It ignores Text and Payee. A
// zero Expiry means the default, and an empty PaymentSecret is derived from the key.
// Blinded paths get their fees and no hops, so only a simulated network routes them.
func Encode(invoice Invoice, key *btcec.PrivateKey) (string, error) {
	prefix, err := formatPrefix(invoice.Network, invoice.Amount)
	if err != nil {
		return "", err
	}
	if invoice.PaymentSecret == "" {
		secret := sha256.Sum256(append(key.Serialize(), invoice.PaymentHash...))
		invoice.PaymentSecret = hex.EncodeToString(secret[:])
	}
	words, err := invoice.words()
	if err != nil {
		return "", err
	}
	return sign(prefix, words, key)
}

func (i *Invoice) words() ([]byte, error) {
	created := i.CreatedAt.Unix()
	if created < 0 || created >= 1<<(timestampWords*wordBits) || i.Expiry < 0 {
		return nil, errors.New("bolt11: the time of creation or the expiry is out of range")
	}
	w := writer{words: numberWords(created, timestampWords)}
	if !i.Blinded() {
		w.field(fieldPaymentSecret, toWords(w.unhex(i.PaymentSecret, sha256.Size)))
	}
	w.field(fieldPaymentHash, toWords(w.unhex(i.PaymentHash, sha256.Size)))
	if i.DescriptionHash != "" {
		w.field(fieldDescriptionHash, toWords(w.unhex(i.DescriptionHash, sha256.Size)))
	} else {
		w.field(fieldDescription, toWords([]byte(i.Description)))
	}
	if i.Expiry != 0 && i.Expiry != DefaultExpiry {
		w.field(fieldExpiry, numberWords(int64(i.Expiry/time.Second), 0))
	}
	for _, hint := range i.RouteHints {
		w.routeHint(hint)
	}
	features := numberWords(writtenFeatures, 0)
	for _, path := range i.BlindedPaths {
		data := make([]byte, minPathBytes)
		binary.BigEndian.PutUint32(data, path.FeeBaseMsat)
		binary.BigEndian.PutUint32(data[4:], path.FeePerMillion)
		w.field(fieldBlindedPath, toWords(data))
	}
	if i.Blinded() {
		features = slices.Concat([]byte{1 << (featureBlindedPaths % wordBits)}, make([]byte, featureBlindedPaths/wordBits-len(features)), features)
	}
	w.field(fieldFeatures, features)
	return w.words, w.err
}

func sign(prefix string, words []byte, key *btcec.PrivateKey) (string, error) {
	compact := ecdsa.SignCompact(key, signedHash(prefix, words), true)
	signature := slices.Concat(compact[1:], []byte{compact[0] - compactHeader})
	return bech32.Encode(prefix, append(words, toWords(signature)...))
}

type writer struct {
	words []byte
	err   error
}

func (w *writer) field(kind byte, words []byte) {
	if len(words) > maxFieldWords {
		w.err = fmt.Errorf("bolt11: a description or route hint is longer than %d bytes", MaxDescriptionBytes)
	}
	w.words = append(w.words, kind)
	w.words = append(w.words, numberWords(int64(len(words)), fieldHeaderWords-1)...)
	w.words = append(w.words, words...)
}

func (w *writer) routeHint(hint RouteHint) {
	var data []byte
	for _, hop := range hint {
		data = append(data, w.unhex(hop.Node, keyBytes)...)
		data = binary.BigEndian.AppendUint64(data, hop.ChannelID)
		data = binary.BigEndian.AppendUint32(data, hop.FeeBaseMsat)
		data = binary.BigEndian.AppendUint32(data, hop.FeePerMillion)
		data = binary.BigEndian.AppendUint16(data, hop.CLTVExpiryBlocks)
	}
	w.field(fieldRouteHint, toWords(data))
}

func (w *writer) unhex(text string, size int) []byte {
	data, err := hex.DecodeString(text)
	if err != nil || len(data) != size {
		w.err = fmt.Errorf("bolt11: a hash or key is not %d bytes of hex", size)
	}
	return data
}
