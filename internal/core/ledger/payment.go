// Package ledger is the stored record of payments: attempts, the orders that
// they belong to, budgets, history and totals. It reaches no wallet.
//
// outcome.go has the table of what a payment's status may rest on. books.go has
// the one commit that changes a payment, with all that follows from it.
package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// IDKind begins the ID of every payment.
	IDKind = "pay"
	// DueList holds the payments that the reconciler is to check, by CheckAt.
	DueList = "payments-due"

	paymentPrefix = "payment#"
)

// Payment is one attempt to pay one invoice from one wallet. An attempt after a
// failure is a new record, so the history keeps both.
type Payment struct {
	ID           string `json:"id"`
	AccountID    string `json:"account"`
	ConnectionID string `json:"connection"`
	// InheritedAppID is set if the connection replaced another. See AppID.
	InheritedAppID string `json:"appId,omitempty"`
	AppName        string `json:"app"`
	WalletID       string `json:"wallet"`
	// Order is the sort key of the idempotency key or purchase that this is an attempt of, if any.
	Order string `json:"order,omitempty"`
	// Purchase marks the payment of a seller's challenge, which is meant to recur.
	Purchase bool `json:"purchase,omitempty"`
	// RepeatOf is a recent payment that the app said it means to make again.
	RepeatOf string `json:"repeatOf,omitempty"`

	Invoice         string `json:"invoice"`
	Hash            string `json:"hash"`
	Payee           Payee  `json:"payee"`
	Description     string `json:"description,omitempty"`
	DescriptionHash string `json:"descriptionHash,omitempty"`
	Comment         string `json:"comment,omitempty"`
	// Memo is the app's own reason, which the payee never sees.
	Memo    string      `json:"memo,omitempty"`
	Amount  msat.Amount `json:"amountMsat"`
	Reserve msat.Amount `json:"reserveMsat"`
	// HintFee is what the invoice's dearest route hint asks.
	HintFee msat.Amount `json:"hintFeeMsat,omitempty"`
	// Ordered is the amount as the app gave it, if that was in fiat.
	Ordered price.Money `json:"ordered,omitzero"`
	// Value is what Amount was worth at ValuedAt, if the owner had a currency. See AwaitsValue.
	Value price.Money `json:"value,omitzero"`

	// Grant is set if the payment started beyond the limits, on a one-time grant.
	Grant *GrantUse `json:"grant,omitempty"`

	CreatedAt  time.Time `json:"createdAt"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	ResolvedAt time.Time `json:"resolvedAt,omitzero"`
	// RevivedAt is when it last came to count against limits again, after it had been released.
	RevivedAt time.Time `json:"revivedAt,omitzero"`
	// CheckAt is when the reconciler next looks. Zero is never.
	CheckAt time.Time `json:"checkAt,omitzero"`
	// RequestID names the signed request, and so also tells one call's commit
	// from another's. It is empty until the payment starts.
	RequestID string    `json:"eventId,omitempty"`
	Approval  *Approval `json:"approval,omitempty"`

	Status Status `json:"status"`
	Basis  Basis  `json:"basis,omitempty"`
	Proof  Proof  `json:"proof,omitzero"`
	// Reason says why the payment is FAILED or UNKNOWN, and Code how to report a failure.
	Reason string     `json:"reason,omitempty"`
	Code   fault.Code `json:"code,omitempty"`
	// WasFailed means that the app may have been told of a failure, since corrected.
	WasFailed bool `json:"wasFailed,omitempty"`
	// ByRecord means that it was charged from a wallet's record, which may be of
	// another attempt's request, and that no reply to its own has proved it.
	ByRecord bool `json:"byRecord,omitempty"`

	// WalletPending means that the wallet, when it last answered, showed it in flight.
	WalletPending bool `json:"walletPending,omitempty"`
	// PayeeSaidPaid means that the payee has ever said so of its invoice, whatever its status.
	PayeeSaidPaid bool `json:"payeeSaidPaid,omitempty"`
	// RequestExpired means that the wallet had no record of a refused request even after that had expired.
	RequestExpired bool `json:"requestExpired,omitempty"`
	// ErrorReply is set once the wallet has answered the request with an error.
	ErrorReply *ErrorReply `json:"errorReply,omitempty"`
	// Number counts the attempts at this hash before this one. It orders them, as processes' clocks cannot.
	Number int `json:"number,omitempty"`
	// Retry means that the wallet had been sent an earlier attempt at this hash.
	Retry bool `json:"retry,omitempty"`
	// OldRecordAt dates the wallet's newest record of this hash from before this
	// attempt, and NewestRecordAt its newest so far. Both are by the wallet's clock.
	OldRecordAt    time.Time `json:"oldRecordAt,omitzero"`
	NewestRecordAt time.Time `json:"newestRecordAt,omitzero"`
	// FailedUpTo dates the newest failed record that was seen while none of its own could be in flight.
	FailedUpTo time.Time `json:"failedUpTo,omitzero"`

	format1Payment
}

// Payee is who is paid. Only NodeKey is known of a bare invoice, and
// not even that of a blinded one.
type Payee struct {
	NodeKey string `json:"node,omitempty"`
	// Name is the lightning address, URL or own wallet that gave the invoice.
	Name   string `json:"name,omitempty"`
	Domain string `json:"domain,omitempty"`
	// VerifyURL is where the payee says whether it was paid (LUD-21).
	VerifyURL string `json:"verify,omitempty"`
	// SuccessAction came with the invoice, and is shown once that is paid.
	SuccessAction *lnurl.SuccessAction `json:"successAction,omitempty"`
	// FixedPrice means that Name takes only one amount, which may be another by the time of a retry.
	FixedPrice bool `json:"fixedPrice,omitempty"`
	// Remembered means that the app brought a bare invoice, which Satchel had
	// fetched from Name earlier.
	Remembered bool `json:"remembered,omitempty"`
}

func (p Payee) String() string { return cmp.Or(p.Name, p.NodeKey, "A hidden payee") }

// PlainName is the same for every spelling of Name, with or without www.
func (p Payee) PlainName() string {
	if strings.Contains(p.Name, "://") {
		return strings.Replace(egress.Normalize(p.Name), "://www.", "://", 1)
	}
	return strings.Replace(p.Name, "@www.", "@", 1)
}

// UntaggedName is PlainName, with name+tag@domain as name@domain.
func (p Payee) UntaggedName() string {
	plain := p.PlainName()
	name, domain, isAddress := strings.Cut(plain, "@")
	if !isAddress || strings.Contains(plain, "://") {
		return plain
	}
	rest, _, _ := strings.Cut(name[1:], "+") // A phone number starts with one.
	return name[:1] + rest + "@" + domain
}

// OwnWallet reports whether Name is the ID of one of the account's wallets.
func (p Payee) OwnWallet() bool { return ids.Valid(account.WalletIDKind, p.Name) }

// ShownTo is what the owner calls the payee.
func (p Payee) ShownTo(owner *account.Account) string {
	if w := owner.Wallet(p.Name); w != nil {
		return "Your wallet " + w.Name
	}
	return p.String()
}

// Approval is the state of a payment that waits, or waited, for the owner.
type Approval struct {
	ExpiresAt time.Time `json:"expiresAt"`
	// Because is Denial or CostlyFee if an earlier payment to the payee is why it waits.
	Because Bearing `json:"because,omitempty"`
	// Heeded are the IDs of other payments of the same bill that were FAILED when it was asked for.
	Heeded []string `json:"heeded,omitempty"`
	// CodeMAC is a keyed hash of the code last mailed, if any was.
	CodeMAC    []byte `json:"codeMac,omitempty"`
	WrongCodes int    `json:"wrongCodes,omitempty"`
}

// Proof is what is known of a payment that succeeded. Either part may be missing.
type Proof struct {
	Preimage string       `json:"preimage,omitempty"`
	Fee      *msat.Amount `json:"feeMsat,omitempty"`
}

// With adds what p lacks. Of two fees it keeps the higher.
func (p Proof) With(other Proof) Proof {
	p.Preimage = cmp.Or(p.Preimage, other.Preimage)
	if p.Fee == nil || other.Fee != nil && *other.Fee > *p.Fee {
		p.Fee = other.Fee
	}
	return p
}

// ErrorReply places the request in the wallet's books, by the wallet's own clock.
type ErrorReply struct {
	// NoRecordBefore is a time that the request's own record cannot precede.
	NoRecordBefore time.Time `json:"noRecordBefore"`
	// AlreadyPaid means that the wallet said the invoice is paid, or is being paid, already.
	AlreadyPaid bool `json:"alreadyPaid,omitempty"`
	// Settled means that it said the first of those.
	Settled bool `json:"settled,omitempty"`
}

// SaysSettled is false for nil.
func (r *ErrorReply) SaysSettled() bool { return r != nil && r.Settled }

// SaysAlreadyPaid is false for nil.
func (r *ErrorReply) SaysAlreadyPaid() bool { return r != nil && r.AlreadyPaid }

// With is the first of two replies, which says AlreadyPaid or Settled if either does. Either may be nil.
func (r *ErrorReply) With(later *ErrorReply) *ErrorReply {
	if r == nil || later == nil {
		return cmp.Or(r, later)
	}
	return &ErrorReply{NoRecordBefore: r.NoRecordBefore, AlreadyPaid: r.AlreadyPaid || later.AlreadyPaid, Settled: r.Settled || later.Settled}
}

// AppID names the app that the payment belongs to: the first of the
// connections that have replaced one another.
func (p *Payment) AppID() string { return cmp.Or(p.InheritedAppID, p.ConnectionID) }

// Sent reports whether a request may have reached the wallet.
func (p *Payment) Sent() bool { return p.RequestID != "" && p.Basis != NeverSent }

// Lapsed reports whether the time to approve the payment has passed.
func (p *Payment) Lapsed(now time.Time) bool {
	return p.Status == AwaitingApproval && !now.Before(p.Approval.ExpiresAt)
}

// AwaitsValue reports whether Value has a currency, and no price was at hand for it yet.
func (p *Payment) AwaitsValue() bool { return p.Value.Currency != "" && !p.Value.Known() }

// ValuedAt is when the payment started, or was asked for if it has not.
func (p *Payment) ValuedAt() time.Time { return cmp.Or(p.StartedAt, p.CreatedAt) }

// Listing keeps a payment on the reconciler's list while it has a check due, or awaits its value.
func (p *Payment) Listing() store.Listing {
	if p.AwaitsValue() {
		return store.Listing{List: DueList, At: p.ValuedAt()}
	}
	if p.CheckAt.IsZero() {
		return store.Listing{}
	}
	return store.Listing{List: DueList, At: p.CheckAt}
}

// Cost is what the payment counts for against limits. The reserve stands in for
// a fee that is not known.
func (p *Payment) Cost() msat.Amount {
	if !p.Status.InFlight() && !p.Charged() {
		return 0
	}
	return p.Amount.Plus(*cmp.Or(p.Proof.Fee, &p.Reserve))
}

// Partition holds all of an account's ledger.
func Partition(accountID string) string { return "ledger#" + accountID }

func keyOf(accountID, sort string) store.Key {
	return store.Key{Partition: Partition(accountID), Sort: sort}
}

func paymentAt(accountID, id string) *store.Record[Payment] {
	return store.At[Payment](keyOf(accountID, paymentPrefix+id))
}

// ErrNoSuchPayment is also the answer for a payment that the caller may not see.
var ErrNoSuchPayment = fault.New(fault.NotFound, "There is no payment with that ID here.")

// Load reads a payment, and other records in the same round trip.
func Load(ctx context.Context, s store.Store, accountID, id string, others ...store.Loadable) (*Payment, error) {
	if !ids.Valid(IDKind, id) {
		return nil, ErrNoSuchPayment
	}
	record := paymentAt(accountID, id)
	if err := store.Load(ctx, s, append(others, record)...); err != nil {
		return nil, err
	}
	if !record.Exists() {
		return nil, ErrNoSuchPayment
	}
	return &record.Value, nil
}

// LoadAll reads payments in one round trip, in the order of their IDs.
func LoadAll(ctx context.Context, s store.Store, accountID string, paymentIDs []string) ([]*Payment, error) {
	keys := make([]store.Key, len(paymentIDs))
	for i, id := range paymentIDs {
		keys[i] = paymentAt(accountID, id).Key
	}
	records, err := store.LoadExisting[Payment](ctx, s, keys)
	return valuesOf(records), err
}

func valuesOf(records []*store.Record[Payment]) []*Payment {
	payments := make([]*Payment, len(records))
	for i, record := range records {
		payments[i] = &record.Value
	}
	return payments
}

// Digest is a short name for a list of strings and numbers.
func Digest(parts ...any) string {
	hash := sha256.New()
	for _, part := range parts {
		text := fmt.Sprint(part)
		_, _ = fmt.Fprintf(hash, "%d:%s", len(text), text) // A hash takes every write.
	}
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:16])
}
