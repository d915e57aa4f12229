package payment

import (
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
)

func TestThePayeesWordGoesToTheOldestAttemptInFlightFromOneWallet(t *testing.T) {
	heard := evidence{payeeProof: &ledger.Proof{}}
	attempt := func(id, walletID string) *ledger.Payment {
		return &ledger.Payment{ID: id, WalletID: walletID, RequestID: id, Amount: 1000, Status: ledger.Unknown, Basis: ledger.UnclearReply}
	}
	for _, c := range []struct {
		p, other *ledger.Payment
		paid     bool
	}{
		{attempt("1", "a"), attempt("2", "a"), true},
		{attempt("2", "a"), attempt("1", "a"), false},
		{attempt("1", "a"), attempt("2", "b"), false},
	} {
		if got := heard.judge(c.p, []*ledger.Payment{c.other}).Basis; (got == ledger.PayeeSaysPaid) != c.paid {
			t.Errorf("attempt %s, beside %s from wallet %s: %s", c.p.ID, c.other.ID, c.other.WalletID, got)
		}
	}
}
