package simulation_test

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// checkRequest runs as a payment is published.
func (m *model) checkRequest(a *attempt, c *call) {
	if a.Status == ledger.Failed && !a.declaredFailed {
		m.broken("recorded before sent", "%s is sent although it is FAILED and holds nothing", a.ID)
	}
	rivals := m.byHash[a.Account+a.Hash]
	if len(rivals) > 1 {
		m.seen["hash tried again"]++
	}
	if c != nil && c.key != "" {
		rivals = slices.Concat(rivals, m.byKey[c.key])
		m.byKey[c.key] = append(m.byKey[c.key], a)
	}
	for _, rival := range rivals {
		if rival.published && (rival == a || !rival.declaredFailed && (rival.Status != ledger.Failed || m.mayPay(rival))) {
			m.broken("at most once", "%s is sent after %s, which is %s", a.ID, rival.ID, rival.Status)
		}
	}
}

// checkChange runs as a change of status is committed.
func (m *model) checkChange(a *attempt, writes []store.Write) {
	m.checkHolds(a)
	if a.Status == ledger.Pending {
		m.checkStart(a)
		return
	}
	if !a.ByOwner {
		m.checkClaim(a, a.Status)
	}
	paidTwice := func(other *attempt) bool { return other != a && other.Status == ledger.Succeeded }
	if a.Status == ledger.Succeeded && slices.ContainsFunc(m.byHash[a.Account+a.Hash], paidTwice) {
		m.broken("within budget", "the hash of %s is charged twice", a.ID)
	}
	audited := func(w store.Write) bool {
		return strings.HasPrefix(w.Item.Key.Partition, "activity#") && bytes.Contains(w.Item.Data, []byte(a.ID))
	}
	if !slices.ContainsFunc(writes, audited) {
		m.broken("audited", "%s became %s with no activity entry", a.ID, a.Status)
	}
}

// checkClaim holds a status, stored or told to an agent, against the wallets.
func (m *model) checkClaim(a *attempt, status ledger.Status) {
	paid := func(same *attempt) bool { return m.truth(same) == simnet.Settled }
	if status == ledger.Succeeded && !slices.ContainsFunc(m.byHash[a.Account+a.Hash], paid) {
		m.broken("no guessing", "%s is SUCCEEDED, and its wallet has it as %q", a.ID, m.truth(a))
	}
	if status == ledger.Failed && m.mayPay(a) {
		m.broken("no guessing", "%s is FAILED, and its wallet has it as %q (in transit: %v)", a.ID, m.truth(a), a.inTransit)
	}
}

// checkHolds requires the stored holds to be exactly those of payments in flight.
func (m *model) checkHolds(a *attempt) {
	want := map[string]msat.Amount{}
	for _, other := range m.accounts[a.Account] {
		if other.Status == ledger.Pending || other.Status == ledger.Unknown {
			want["budget"] += other.AmountMsat + other.ReserveMsat
			if other.Connection == a.Connection {
				want["budget#"+a.Connection] += other.AmountMsat + other.ReserveMsat
			}
		}
	}
	for _, name := range []string{"budget", "budget#" + a.Connection} {
		var budget struct{ HeldMsat msat.Amount }
		items, _ := m.world.store.Get(context.Background(), store.Key{Partition: "ledger#" + a.Account, Sort: name})
		_ = json.Unmarshal(items[0].Data, &budget) // An absent record holds nothing.
		if budget.HeldMsat != want[name] {
			m.broken("recorded before sent", "%s holds %d msat for %d in flight", name, budget.HeldMsat, want[name])
		}
	}
}

// checkStart holds a payment against the rules in force at its commit.
func (m *model) checkStart(a *attempt) {
	owner, conn := account.At(a.Account), connection.At(a.Account, a.Connection)
	if err := store.Load(context.Background(), m.world.store, owner, conn); err != nil {
		m.world.t.Error(err)
	}
	var byAccount, byConnection msat.Amount
	lastHour := 0
	for _, other := range m.accounts[a.Account] {
		byAccount += m.cost(other, a.StartedAt)
		if other.Connection == a.Connection {
			byConnection += m.cost(other, a.StartedAt)
			if other.EventID != "" && a.StartedAt.Sub(other.StartedAt) < time.Hour {
				lastHour++
			}
		}
	}

	sats, rules := a.AmountMsat.SatsUp(), conn.Value.Rules
	if a.ReserveMsat < max(10*msat.Sat, a.AmountMsat/100) || byConnection.SatsUp() > conn.Value.DailyLimitSats {
		m.broken("within budget", "%s takes its connection to %d msat, with a limit of %d sats", a.ID, byConnection, conn.Value.DailyLimitSats)
	}
	for rule, breaks := range map[string]bool{
		"revoked":            !conn.Value.EndedAt.IsZero(),
		"paused":             owner.Value.Paused,
		"dailyLimitSats":     owner.Value.DailyLimitSats > 0 && byAccount.SatsUp() > owner.Value.DailyLimitSats,
		"maxPaymentSats":     rules.MaxPaymentSats > 0 && sats > rules.MaxPaymentSats,
		"maxPaymentsPerHour": rules.MaxPaymentsPerHour > 0 && lastHour > rules.MaxPaymentsPerHour,
		"approveAboveSats":   rules.ApproveAboveSats != nil && sats > *rules.ApproveAboveSats && !a.approved,
	} {
		if breaks {
			m.broken("stopped means stopped", "%s started against %s", a.ID, rule)
		}
	}
}

// cost is the least that an attempt must count for: its hold, or what it paid in
// the last 24 hours. A fee that the wallet never named counts as the reserve.
func (m *model) cost(a *attempt, now time.Time) msat.Amount {
	switch {
	case a.Status == ledger.Pending || a.Status == ledger.Unknown:
		return a.AmountMsat + a.ReserveMsat
	case a.Status != ledger.Succeeded || now.Sub(a.StartedAt) >= 24*time.Hour:
		return 0
	case a.Proof.FeeMsat == nil:
		return a.AmountMsat + a.ReserveMsat
	case m.truth(a) == simnet.Settled:
		return a.AmountMsat + a.made.Fee
	default:
		return a.AmountMsat + *a.Proof.FeeMsat
	}
}

// answered checks what an agent was told.
func (m *model) answered(c *call, accountID string, receipt payment.Receipt, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if receipt.Status == "" {
		m.seen["refused "+string(fault.From(err).Code)]++
	}
	if c.sent != nil && (receipt.PaymentID != c.sent.ID || err != nil && receipt.Status != ledger.Failed) {
		m.broken("no guessing", "the call that sent %s was answered %q, %v", c.sent.ID, receipt.Status, err)
	}
	if a := m.byID[receipt.PaymentID]; a != nil && a.Account == accountID && !a.declaredFailed && !a.ByOwner {
		m.checkClaim(a, receipt.Status)
	}
}

// checkResolved runs once faults have stopped. What is still unresolved must be
// something that its wallet does not tell.
func (m *model) checkResolved() {
	for _, a := range m.byID {
		kind := m.world.wallets[a.Wallet].Personality
		same := m.byHash[a.Account+a.Hash]
		showsSuccess := m.truth(a) == simnet.Settled && kind != simnet.CashuMe
		showsFailure := m.truth(a) == simnet.Failed && (kind == simnet.Standard || kind == simnet.Zeus) &&
			len(same) == 1 && a.made.CreatedAt.Unix() >= a.StartedAt.Unix()
		accounted := slices.ContainsFunc(same, func(other *attempt) bool { return other.Status != ledger.Failed })
		switch {
		case a.Status == ledger.Pending, a.Status == ledger.AwaitingApproval,
			a.Status == ledger.Unknown && (showsSuccess || showsFailure),
			a.Status == ledger.Failed && showsSuccess && !accounted:
			m.broken("resolved in the end", "%s is still %s, and %s has it as %q", a.ID, a.Status, kind.Name, m.truth(a))
		case a.Status == ledger.Unknown:
			m.seen["left to the owner"]++
		}
	}
}
