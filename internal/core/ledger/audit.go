package ledger

import (
	"fmt"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
)

// entryKinds name the entry for each status that a payment comes to.
var entryKinds = map[Status]string{
	AwaitingApproval: "requested", Pending: "approved", Unknown: "unresolved", Failed: "failed", Succeeded: "succeeded",
}

// activityOf tells of a change of status. The app is the actor of its request and of
// that request's first outcome, the owner of their decisions, and Satchel of the rest.
func activityOf(owner *account.Account, from, to *Payment) activity.Entry {
	what := account.SatsText(to.Amount.SatsUp()) + " to " + payeeText(owner, to.Payee)
	payment := fmt.Sprintf("the payment of %s by the app %s", what, activity.Quote(to.AppName))
	app := account.Actor{AccountID: to.AccountID, ConnectionID: to.ConnectionID, Name: to.AppName}

	var by account.Actor
	var action string
	switch {
	case to.Status == AwaitingApproval:
		by, action = app, "asked for approval to pay "+what
	case to.Status == Pending:
		by, action = owner.AsOwner(), "approved "+payment
	case to.Basis == OwnerDenied:
		by, action = owner.AsOwner(), "denied "+payment
	case to.Basis.ByOwner():
		by, action = owner.AsOwner(), "declared that "+payment+" "+outcomeText(to)
	case from.Status == AwaitingApproval && to.Basis == NeverSent:
		action = "cancelled " + payment + ". " + to.Reason
	case from.Status != Pending:
		action = "found, on new evidence, that " + payment + " " + outcomeText(to)
	case to.Charged():
		by, action = app, "paid "+what
	default:
		by, action = app, "tried to pay "+what+", which "+outcomeText(to)
	}
	entry := by.Entry(to.AccountID, "payment."+entryKinds[to.Status], strings.TrimSuffix(action, "."),
		activity.Implied("status", string(from.Status), string(to.Status)))
	entry.ConnectionID, entry.PaymentID = to.ConnectionID, to.ID
	return entry
}

func payeeText(owner *account.Account, p Payee) string {
	switch own := owner.WalletText(p.Name); {
	case own != "":
		return "the account’s wallet " + own
	case p.Name != "":
		return p.Name
	case p.NodeKey != "":
		return "the node " + p.NodeKey
	default:
		return "a hidden payee"
	}
}

func outcomeText(p *Payment) string {
	switch {
	case p.Status == Unknown:
		return "has no known outcome yet"
	case p.Status == Failed:
		return "failed"
	case p.Charged():
		return "succeeded"
	default:
		return "was not needed: the invoice was paid already"
	}
}
