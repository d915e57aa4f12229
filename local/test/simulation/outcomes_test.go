package simulation_test

import (
	"bytes"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// checkOutcome runs as a status other than PENDING is committed.
func (o *oracle) checkOutcome(a *attempt, writes []store.Write) {
	if !a.byOwnersWord() {
		o.checkStatus(a, a.Status)
	}
	isEntry := func(w store.Write) bool {
		return strings.HasPrefix(w.Item.Key.Partition, "activity#") && bytes.Contains(w.Item.Data, []byte(a.ID))
	}
	if !slices.ContainsFunc(writes, isEntry) {
		o.broken(audited, "%s has no activity entry for its new status", a)
	}
}

// checkStatus requires a status, stored or told to an agent, to be true or else
// to be what the wallet wrongly showed. The audit requires the correction.
func (o *oracle) checkStatus(a *attempt, status ledger.Status) {
	ofHash, own := o.world.books.ofHash(a.Hash), o.madeFor(a)
	switch status { //nolint:exhaustive // The others claim nothing.
	case ledger.Succeeded:
		if ofHash.count(simnet.Settled) == 0 && !ofHash.by(a.wallet).wereShownAs(simnet.Settled) {
			o.broken(noGuessing, "%s is SUCCEEDED, and no wallet has paid its invoice", a)
		}
	case ledger.Failed:
		mayPay := a.inTransit > 0 || own.count(simnet.Failed) < len(own)
		// A wallet has no record of a request still held by a relay, and may refuse or fail one copy of two.
		misled := own.wereShownAs(simnet.Failed) || a.relayRefused && a.Basis != ledger.NeverSent || a.copies > 1
		if mayPay && !misled {
			o.broken(noGuessing, "%s is FAILED, with %d requests in transit and %d payments in flight or settled", a, a.inTransit, len(own)-own.count(simnet.Failed))
		}
	}
}

// answered checks what an agent was told.
func (o *oracle) answered(c *call, receipt payment.Receipt, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if receipt.Status == "" {
		o.counts["refused "+string(fault.From(err).Code)]++
	}
	if c.sent != nil && (receipt.PaymentID != c.sent.ID || err != nil && receipt.Status != ledger.Failed) {
		o.broken(noGuessing, "the call that sent %s was answered %q, %v", c.sent, receipt.Status, err)
	}
	if a := o.byID[receipt.PaymentID]; a != nil && !a.ownerDeclared {
		o.checkStatus(a, receipt.Status)
	}
}
