//go:build integration

package e2e_test

import (
	"testing"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

func init() {
	startIndependentWallet = func(t *testing.T) (anyWallet, string) {
		t.Helper()
		rig := testenv.StartRig(t)
		return rigWallet{rig}, rig.RelayHost
	}
}

type rigWallet struct{ rig *testenv.Rig }

func (w rigWallet) connectionString() string    { return w.rig.URI }
func (w rigWallet) settle(hash string)          { w.rig.Resolve(hash, "settled") }
func (w rigWallet) payRequests(hash string) int { return w.rig.Stats().Pays[hash] }
func (w rigWallet) balance() msat.Amount        { return msat.Amount(w.rig.Stats().BalanceMsats) }

func (w rigWallet) mint(sats int64) testInvoice {
	invoice := w.rig.Mint(testenv.Order{AmountSats: sats})
	return testInvoice{invoice.Bolt11, invoice.PaymentHash, invoice.Preimage}
}

func (w rigWallet) setFaults(f simnet.Faults) {
	w.rig.Fault(testenv.Fault{
		Method: f.Method, Times: f.Times, DelayMs: int(f.Delay.Milliseconds()), Drop: f.Silent, ErrorCode: f.ErrorCode,
		Outcome:  map[simnet.Outcome]string{simnet.NoRoute: "failed", simnet.InFlightThenPaid: "pending"}[f.Outcome],
		FeeMsats: int64(f.Fee), BadPreimage: f.WrongPreimage, AllowRepeat: f.PayRepeats,
	})
}
