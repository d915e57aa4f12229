package payment

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
)

// maxUnresolved bounds what fees above the reserve can add to a connection's limit.
const maxUnresolved = 16

// unresolvedPayment is enough of a payment to recognise a retry of it that
// comes with a new invoice.
type unresolvedPayment struct {
	ID string `json:"id"`
	// ByName is a digest of the amount and the payee's address or URL, if known.
	ByName string `json:"byName,omitempty"`
	// ByNode is a digest of the amount, the node key and the invoice's purpose.
	ByNode string `json:"byNode"`
}

func fingerprint(p *payment) unresolvedPayment {
	u := unresolvedPayment{ID: p.ID, ByNode: digest(p.Amount, p.Payee.NodeKey, p.Description, p.DescriptionHash)}
	if p.Payee.Name != "" {
		u.ByName = digest(p.Amount, p.Payee.Name)
	}
	return u
}

// resembles compares names where both are known, since many addresses share a
// custodian's node.
func (u unresolvedPayment) resembles(other unresolvedPayment) bool {
	if u.ByName != "" && other.ByName != "" {
		return u.ByName == other.ByName
	}
	return u.ByNode == other.ByNode
}

// unresolvedBeside lists the connection's unresolved payments other than p.
func (t *connectionTally) unresolvedBeside(p *payment) []unresolvedPayment {
	return slices.DeleteFunc(slices.Clone(t.Unresolved), func(u unresolvedPayment) bool { return u.ID == p.ID })
}

// digest is a short name for a list of strings and numbers.
func digest(parts ...any) string {
	hash := sha256.New()
	for _, part := range parts {
		text := fmt.Sprint(part)
		_, _ = fmt.Fprintf(hash, "%d:%s", len(text), text) // A hash takes every write.
	}
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:16])
}
