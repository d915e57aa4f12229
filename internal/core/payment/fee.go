package payment

import (
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// doubtfulFee reports whether a fee is missing, is a tenth or less of what a
// route hint asks, or is less than a costly hint asks. Only a record with the preimage confirms such a fee.
func doubtfulFee(p *ledger.Payment, fee *msat.Amount) bool {
	return fee == nil || *fee < p.HintFee && (*fee <= p.HintFee/10 || p.HintFee > usualReserve(p.Amount))
}

// withoutDoubtfulFees takes those out of records that may be of a payment still in flight.
func withoutDoubtfulFees(p *ledger.Payment, records []wallet.Record) []wallet.Record {
	records = slices.Clone(records)
	for i, record := range records {
		if record.Preimage == "" && doubtfulFee(p, record.Fee) {
			records[i].Fee = nil
		}
	}
	return records
}

// proofIn gathers the preimage and the highest fee of settled records, any of which may
// be p's. While one of them has no fee, the reserve stands in unless another's is higher.
func proofIn(p *ledger.Payment, settled []wallet.Record) (proof ledger.Proof) {
	for _, record := range settled {
		proof = proof.With(ledger.Proof{Preimage: record.Preimage, Fee: record.Fee})
	}
	if proof.Fee != nil && *proof.Fee <= p.Reserve && slices.ContainsFunc(settled, func(record wallet.Record) bool { return record.Fee == nil }) {
		proof.Fee = nil
	}
	return proof
}
