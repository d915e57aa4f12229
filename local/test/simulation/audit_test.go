package simulation_test

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// audit compares the ledger with the wallets' books. It runs when the faults
// have stopped for hours, so all that a wallet can tell must be known.
func (o *oracle) audit() {
	for _, person := range o.world.owners {
		o.auditBudgets(person)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.auditRetries()
	for _, person := range o.world.owners {
		// A wallet's records of one hash do not say which request each was for.
		type walletAndHash struct{ wallet, hash string }
		groups := map[walletAndHash]attempts{}
		for _, a := range o.byAccount[person.id] {
			groups[walletAndHash{a.Wallet, a.Hash}] = append(groups[walletAndHash{a.Wallet, a.Hash}], a)
		}
		for _, a := range o.byAccount[person.id] {
			group := groups[walletAndHash{a.Wallet, a.Hash}]
			o.auditAttempt(a, group)
			if a == group[0] {
				o.auditCharges(group)
			}
		}
		o.auditTotals(person.id)
	}
}

// auditCharges compares one wallet's debits for one invoice with the attempts at it.
func (o *oracle) auditCharges(group attempts) {
	first := group[0]
	ofWallet := o.world.books.ofHash(first.Hash).by(first.wallet)
	debited, charged := group.where(o.debited), group.where((*attempt).charged)
	shown := showsDebit(first.wallet, first.bill)
	// The receiver cannot say which of two wallets paid it.
	received := showsReceipt(first.bill) && len(o.world.books.ofHash(first.Hash)) == len(ofWallet)

	if len(debited) > len(charged) && (shown || received && len(charged) == 0) {
		o.broken(debitsCharged, "the wallet paid for %s, and %d of %d attempts are charged", debited[0], len(charged), len(debited))
	}
	// Of an attempt that left no record, only the owner has anything to say.
	confirmed := charged.where(func(a *attempt) bool { return !a.byOwnersWord() })
	if debits := ofWallet.count(simnet.Settled); shown && debits > 0 && len(confirmed) > debits {
		o.broken(onlyDebitsCharged, "the wallet paid %d times for %s, and %d attempts are charged", debits, first, len(confirmed))
	}
	for _, a := range charged.where(o.debited) {
		if a.byOwnersWord() && len(confirmed) >= ofWallet.count(simnet.Settled) {
			continue // Another attempt is charged for its debit.
		}
		withItsFee := ofWallet.where(func(tx simnet.Transaction) bool { return a.Proof.FeeMsat != nil && tx.Fee == *a.Proof.FeeMsat })
		if shown && withItsFee.count(simnet.Settled) == 0 {
			o.broken(debitsCharged, "%s is not charged the fee that its wallet shows", a)
		}
	}
}

func (o *oracle) auditAttempt(a *attempt, group attempts) {
	own, ofWallet := o.madeFor(a), o.world.books.ofHash(a.Hash).by(a.wallet)
	shownFailed := showsFailures(a.wallet) && len(own) > 0 && ofWallet.count(simnet.Settled) == 0
	shownAbsent := showsFailures(a.wallet) && a.relayRefused && len(ofWallet) == 0
	// Instances' clocks differ, so a failure's date may fit an earlier attempt that the owner declared failed.
	sent := group.where(func(other *attempt) bool { return !other.startedAt.IsZero() })
	declaredBefore := sent.where(func(other *attempt) bool { return other.startedAt.Before(a.startedAt) && other.byOwnersWord() })
	mayBeEarlier := len(ofWallet) < len(sent) && len(declaredBefore) > 0
	switch {
	case shownFailed && mayBeEarlier && (a.Basis == ledger.OwnerSaysPaid || a.Basis == ledger.PayeeSaysPaid):
		o.counts["charged, excused: its failure may be an earlier attempt's"]++
	case shownFailed && a.charged():
		o.broken(onlyDebitsCharged, "%s is charged, and its wallet shows it failed", a)
	case a.Status == ledger.Pending, a.Status == ledger.AwaitingApproval, a.Status == ledger.Unknown && shownFailed,
		a.Status == ledger.Unknown && a.Basis == ledger.RelayRefusal && shownAbsent:
		o.broken(resolvedInTheEnd, "%s is unresolved, and its wallet has %d records of it", a, len(own))
	case a.Status == ledger.Unknown:
		o.counts["left to the owner"]++
	}
}

// auditBudgets compares what each app is told it has spent with what it must count.
func (o *oracle) auditBudgets(person *owner) {
	for agent := range agentsPerAccount {
		ctx, on := context.Background(), o.world.processes[0].Load()
		caller := person.authenticate(ctx, on, agent)
		budget, err := on.engine.Budget(ctx, caller)
		o.world.must(err)

		o.mu.Lock()
		ofApp := o.attemptsOfApp(person.id, caller.ConnectionID)
		least, most := ofApp.countedWithin(day-clockMargin).cost(), ofApp.countedWithin(day+15*time.Minute+clockMargin).cost()
		if budget.SpentLast24hSats < least.SatsUp() {
			o.broken(debitsCharged, "a budget counts %d sats of %d", budget.SpentLast24hSats, least.SatsUp())
		}
		if budget.SpentLast24hSats > most.SatsUp() {
			o.broken(onlyDebitsCharged, "a budget counts %d sats for %d", budget.SpentLast24hSats, most.SatsUp())
		}
		o.mu.Unlock()
	}
}

// auditTotals compares the daily totals that the owner sees with the charged attempts.
func (o *oracle) auditTotals(accountID string) {
	days, err := ledger.Totals(context.Background(), o.world.store, accountID, ledger.Query{Status: ledger.Succeeded}, time.UTC, time.Now())
	o.world.must(err)
	var shown, charged msat.Amount
	for _, spent := range days {
		shown += spent.Amount + spent.Fees
	}
	for _, a := range attempts(o.byAccount[accountID]).where((*attempt).charged) {
		if charged += a.bill.amount; a.Proof.FeeMsat != nil {
			charged += *a.Proof.FeeMsat
		}
	}
	if shown < charged {
		o.broken(debitsCharged, "the totals show %d msat of %d", shown, charged)
	} else if shown > charged {
		o.broken(onlyDebitsCharged, "the totals show %d msat for %d", shown, charged)
	}
}
