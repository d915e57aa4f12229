package ledger

import (
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// unknownFor is how long after its start a payment must still be UNKNOWN for the owner to be told.
const unknownFor = 3 * time.Minute

var eventTypes = map[Status]notify.Type{
	AwaitingApproval: notify.PaymentAwaitingApproval,
	Unknown:          notify.PaymentUnknown,
	Succeeded:        notify.PaymentSucceeded,
	Failed:           notify.PaymentFailed,
}

// paymentData is a webhook's account of a payment. It leaves out the preimage,
// which can be a credential.
type paymentData struct {
	PaymentID    string `json:"paymentId"`
	Status       Status `json:"status"`
	Provisional  bool   `json:"provisional"`
	Corrects     Status `json:"corrects,omitempty"`
	AlreadyPaid  bool   `json:"alreadyPaid,omitempty"`
	AmountSats   int64  `json:"amountSats"`
	FeeSats      *int64 `json:"feeSats,omitempty"`
	PaymentHash  string `json:"paymentHash"`
	Payee        string `json:"payee"`
	Description  string `json:"description,omitempty"`
	WalletID     string `json:"walletId"`
	ConnectionID string `json:"connectionId"`
	App          string `json:"app"`

	Code      fault.Code `json:"code,omitempty"`
	Reason    string     `json:"reason,omitempty"`
	ExpiresAt time.Time  `json:"expiresAt,omitzero"`
}

// paymentEvent returns what tells the owner that a payment went from one state to another.
func (b *Books) paymentEvent(from, to *Payment, now time.Time) []store.Change {
	if to.Status == Pending || to.Status == from.Status && to.Charged() == from.Charged() {
		return nil
	}
	corrects := correctedStatus(from, to)
	e := notify.Event{Type: eventTypes[to.Status], Corrects: eventTypes[corrects]}
	if !e.WantedBy(b.owner) {
		return nil
	}
	data := paymentData{
		PaymentID: to.ID, Status: to.Status, Provisional: to.Provisional(), Corrects: corrects, AlreadyPaid: to.Status == Succeeded && !to.Charged(),
		AmountSats: to.Amount.SatsUp(), PaymentHash: to.Hash, Payee: to.Payee.String(), Description: to.Description,
		WalletID: to.WalletID, ConnectionID: to.ConnectionID, App: to.AppName, Code: to.Code, Reason: to.Reason,
	}
	if to.Proof.Fee != nil {
		data.FeeSats = new(to.Proof.Fee.SatsUp())
	}
	e.Title, e.Text = describeForOwner(b.owner, to, corrects)
	e.Path = "/wallet/payments/" + to.ID
	switch to.Status {
	case AwaitingApproval:
		data.ExpiresAt = to.Approval.ExpiresAt
		e.Path, e.Mailed, e.While = "/approve/"+to.ID, to.Approval.CodeMAC != nil, &b.byStatus[to.Status].Key
	case Unknown:
		e.Delay, e.While = max(to.StartedAt.Add(unknownFor).Sub(now), 0), &b.byStatus[to.Status].Key
	default:
	}
	e.Data = data
	return notify.Record(b.owner, now, e)
}

// correctedStatus is the outcome that the owner may have been told of, if to overturns one.
func correctedStatus(from, to *Payment) Status {
	switch {
	case from.Status == Succeeded || from.Status == Failed:
		return from.Status
	case from.WasFailed && to.Status != Failed:
		return Failed
	default:
		return ""
	}
}

// describeForOwner leaves out the description, which could pose as a message from Satchel.
func describeForOwner(owner *account.Account, p *Payment, corrects Status) (title, text string) {
	payment := "payment of " + notify.Sats(p.Amount.SatsUp())
	text = fmt.Sprintf("From the app %s to %s.", notify.Quote(p.AppName), notify.Quote(p.Payee.ShownTo(owner)))
	switch {
	case p.Status == AwaitingApproval:
		title = "Approve a " + payment + "?"
	case p.Status == Unknown:
		title, text = "A "+payment+" has no known outcome", text+" Check your wallet's own history."
	case p.Status == Failed:
		title = "A " + payment + " failed"
	case p.Charged():
		title = "A " + payment + " succeeded"
	default:
		title, text = "A "+payment+" was not needed", text+" The invoice was paid already."
	}
	if corrects != "" {
		title = "Correction: " + title
	}
	if p.Provisional() {
		text += " This may yet be corrected."
	}
	return title, text
}
