package ledger

import (
	"strings"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// likeness is what the payments in one index have in common.
type likeness int

const (
	sameAmountAndPayee likeness = iota
	// sameSend is the same amount and comment to the same address.
	sameSend
	samePayee
	likenesses
)

const relatedPrefix = "related#"

// index is one of the indexes that a payment belongs in.
type index struct {
	*store.Record[relatedIndex]
	likeness likeness
	// name, node and domain are the payment's own, as in Related.
	name, node, domain string
	// byNode means that payments to two known nodes do not bear on each other.
	byNode bool
	// writeOnly means that the payment is listed for others' sake, and heeds only a FarAbove entry.
	writeOnly bool
}

func (x index) digest() string { return strings.TrimPrefix(x.Key.Sort, relatedPrefix) }

// indexesOf returns p's indexes, not yet read.
func indexesOf(p *Payment) []index {
	digestOf := func(text string) string {
		if text == "" {
			return ""
		}
		return Digest(text)
	}
	site := strings.TrimPrefix(strings.TrimSuffix(p.Payee.Domain, "."), "www.")
	node, domain := digestOf(p.Payee.NodeKey), digestOf(site)
	at := func(l likeness, name string, parts ...any) index {
		record := store.At[relatedIndex](keyOf(p.AccountID, relatedPrefix+Digest(append(parts, int(l))...)))
		return index{Record: record, likeness: l, name: name, node: node, domain: domain}
	}
	// All of a site's URLs are one payee, and so are name@domain and name+tag@domain.
	name, untagged := p.Payee.PlainName(), p.Payee.UntaggedName()
	kind, payee := "a", untagged
	if strings.Contains(name, "://") {
		kind, payee = "u", site
	}
	var indexes []index
	var nameDigest, payeeDigest string
	if name != "" {
		nameDigest, payeeDigest = kind+Digest(untagged), kind+Digest(payee)
		indexes = append(indexes, at(samePayee, "", payeeDigest))
	}
	for _, amount := range amountsOf(p) {
		if name != "" {
			indexes = append(indexes, at(sameAmountAndPayee, "", amount, nameDigest))
		}
		if name != "" && !p.Purchase {
			indexes = append(indexes, at(sameSend, "", amount, name, p.Comment))
		}
		sameBill := at(sameAmountAndPayee, nameDigest, amount, p.Description, p.DescriptionHash)
		sameBill.byNode = true
		indexes = append(indexes, sameBill)
	}
	// A blinded invoice could be any node's, so what bears on any node bears on it.
	anyNode := at(samePayee, payeeDigest, "")
	if anyNode.writeOnly = node != ""; anyNode.writeOnly {
		indexes = append(indexes, at(samePayee, payeeDigest, p.Payee.NodeKey))
	}
	return append(indexes, anyNode)
}

// amountsOf lists the ways in which a retry may give p's amount, in fiat first. The
// same fiat amount, or a link's fixed price, comes to other sats as the price moves.
func amountsOf(p *Payment) (amounts []any) {
	if p.Ordered.Known() {
		amounts = append(amounts, p.Ordered)
	}
	if amounts = append(amounts, int64(p.Amount)); p.Payee.FixedPrice {
		amounts = append(amounts, int64(0)) // As a send that leaves the amount to the link gives it.
	}
	return amounts
}
