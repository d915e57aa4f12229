package payment

import (
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// budgetLowEvent returns what tells the owner that p uses up most of a limit. Call it before Move.
func (a *admission) budgetLowEvent(p *ledger.Payment) []store.Change {
	owner := &a.payer.Account.Value
	if !(&notify.Event{Type: notify.BudgetLow}).WantedBy(owner) {
		return nil
	}
	if e, low := a.allowance().RunsLow(p); low {
		return notify.Record(owner, a.engine.now(), e)
	}
	return nil
}

// budgetRequestedEvent keeps the app's reason from people, to whom it could pose as a message from Satchel.
func budgetRequestedEvent(r *ledger.BudgetRequest) notify.Event {
	return notify.Event{
		Type: notify.BudgetRequested, Title: "An app asks for " + notify.Sats(r.AmountSats) + " more",
		Text: fmt.Sprintf("%s asks to spend beyond its limits.", notify.Quote(r.AppName)),
		Path: "/approve/" + r.ID, Mailed: r.Approval.CodeMAC != nil,
		Data: struct {
			RequestID    string    `json:"requestId"`
			ConnectionID string    `json:"connectionId"`
			App          string    `json:"app"`
			AmountSats   int64     `json:"amountSats"`
			Reason       string    `json:"reason"`
			ExpiresAt    time.Time `json:"expiresAt"`
		}{r.ID, r.ConnectionID, r.AppName, r.AmountSats, r.Reason, r.Approval.ExpiresAt},
	}
}
