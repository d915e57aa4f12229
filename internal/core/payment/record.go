package payment

import (
	"cmp"
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	idKind  = "pay"
	dueList = "payments-due"
)

// payment is one attempt to pay one invoice. An attempt after a failure is a
// new record, so the history keeps both.
type payment struct {
	ID           string `json:"id"`
	AccountID    string `json:"account"`
	ConnectionID string `json:"connection"`
	AppName      string `json:"app"`
	WalletID     string `json:"wallet"`
	Status       Status `json:"status"`

	Invoice         string      `json:"invoice"`
	Hash            string      `json:"hash"`
	Payee           payee       `json:"payee"`
	Description     string      `json:"description,omitempty"`
	DescriptionHash string      `json:"descriptionHash,omitempty"`
	Amount          msat.Amount `json:"amountMsat"`
	Reserve         msat.Amount `json:"reserveMsat"`

	CreatedAt  time.Time `json:"createdAt"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	ResolvedAt time.Time `json:"resolvedAt,omitzero"`
	// CheckAt is when the reconciler next looks. Zero is never.
	CheckAt time.Time `json:"checkAt,omitzero"`

	// EventID is the signed request, and so also tells one call's attempt from
	// another's. It is empty until the payment starts.
	EventID string `json:"eventId,omitempty"`
	// Previous is the last attempt at this hash that started, and failed.
	Previous string `json:"previous,omitempty"`
	// Doubted lists the earlier attempts, at this hash or idempotency key, that
	// failed only by the owner's word.
	Doubted []string `json:"doubted,omitempty"`
	// PaidAs is the later attempt that records this FAILED one's invoice as paid.
	PaidAs string `json:"paidAs,omitempty"`
	// OldRecordAt dates, by the wallet's clock, its newest record of this hash
	// from before this attempt. That record says nothing of this one.
	OldRecordAt time.Time `json:"oldRecordAt,omitzero"`

	Approval *approval `json:"approval,omitempty"`
	Proof    proof     `json:"proof,omitzero"`
	// Reason says why the payment is FAILED or UNKNOWN, and Code how to report it.
	Reason  string     `json:"reason,omitempty"`
	Code    fault.Code `json:"code,omitempty"`
	ByOwner bool       `json:"byOwner,omitempty"`
}

// payee is who is paid. Only NodeKey is known of a bare invoice.
type payee struct {
	NodeKey string `json:"node"`
	// Name is the lightning address, URL or own wallet that gave the invoice.
	Name   string `json:"name,omitempty"`
	Domain string `json:"domain,omitempty"`
	// VerifyURL is where the payee says whether it was paid (LUD-21).
	VerifyURL string `json:"verify,omitempty"`
}

func (p payee) String() string { return cmp.Or(p.Name, p.NodeKey) }

// proof is what is known of a payment that succeeded. Either part may be missing.
type proof struct {
	Preimage string       `json:"preimage,omitempty"`
	Fee      *msat.Amount `json:"feeMsat,omitempty"`
}

// filledFrom adds what p lacks. What is known is never replaced.
func (p proof) filledFrom(later proof) proof {
	return proof{Preimage: cmp.Or(p.Preimage, later.Preimage), Fee: cmp.Or(p.Fee, later.Fee)}
}

func (p proof) fee() msat.Amount { return *cmp.Or(p.Fee, new(msat.Amount)) }

func (p *payment) lacksPreimage() bool { return p.Status == Succeeded && p.Proof.Preimage == "" }

// Listing keeps a payment on the reconciler's list while it has a check due.
func (p *payment) Listing() store.Listing {
	if p.CheckAt.IsZero() {
		return store.Listing{}
	}
	return store.Listing{List: dueList, At: p.CheckAt}
}

// held is what the payment keeps from the budget until it is resolved.
func (p *payment) held() msat.Amount {
	if !p.Status.InFlight() {
		return 0
	}
	return p.Amount.Plus(p.Reserve)
}

// charged is what the payment took. If the wallet named no fee, the reserve
// stands in for it.
func (p *payment) charged() msat.Amount {
	switch {
	case p.Status != Succeeded:
		return 0
	case p.Proof.Fee == nil:
		return p.Amount.Plus(p.Reserve)
	default:
		return p.Amount.Plus(*p.Proof.Fee)
	}
}

// claim reserves a name, such as a payment hash or an idempotency key, for its
// latest payment. The name is free again once that payment is FAILED.
type claim struct {
	PaymentID string `json:"payment"`
	// Arguments is a digest of what an idempotency key was first used with.
	Arguments string `json:"arguments,omitempty"`
	// Challenges are an L402 purchase's, sealed, by payment ID: its payment's,
	// and those of the doubted payments before it.
	Challenges map[string][]byte `json:"challenges,omitempty"`
	// Answered means that a seller behind a redirect has answered to the credential.
	Answered bool `json:"answered,omitempty"`
}

func partition(accountID string) string { return "ledger#" + accountID }

func ledgerKey(accountID, sort string) store.Key {
	return store.Key{Partition: partition(accountID), Sort: sort}
}

const paymentPrefix = "payment#"

func paymentAt(accountID, id string) *store.Record[payment] {
	return store.At[payment](ledgerKey(accountID, paymentPrefix+id))
}

var errNoSuchPayment = fault.New(fault.NotFound, "There is no payment with that ID here.")

// load reads a payment, and others in the same round trip.
func (e *Engine) load(ctx context.Context, accountID, id string, others ...store.Loadable) (*store.Record[payment], error) {
	if !ids.Valid(idKind, id) {
		return nil, errNoSuchPayment
	}
	record := paymentAt(accountID, id)
	if err := store.Load(ctx, e.Store, append(others, record)...); err != nil {
		return nil, err
	}
	if !record.Exists() {
		return nil, errNoSuchPayment
	}
	return record, nil
}
