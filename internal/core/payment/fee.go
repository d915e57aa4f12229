package payment

import (
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// doubtfulFee reports whether a fee is missing, or less than a costly route hint
// could have taken. Only a record with the preimage confirms such a fee.
func doubtfulFee(p *ledger.Payment, fee *msat.Amount) bool {
	return fee == nil || p.Reserve > usualReserve(p.Amount) && *fee < p.Reserve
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
