package wallet

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Connector reaches wallets by their connection strings. Package nwcwallet is
// the adapter for Nostr Wallet Connect.
type Connector interface {
	// Probe checks a pasted connection string against the wallet itself.
	Probe(ctx context.Context, connectionString string) (Connection, error)
	// Identify returns text that is equal for two strings of one connection, however
	// they are spelt and whichever relays they name.
	Identify(connectionString string) (string, error)
	// Open takes the ConnectionString and Dialect that Probe gave. It dials nothing.
	Open(connectionString string, dialect json.RawMessage) (Remote, error)
}

// Connection is a connection that has been seen to work.
type Connection struct {
	// ConnectionString is the clean form of what was pasted. It is a secret.
	ConnectionString string
	// Dialect is what the adapter learnt of how to speak to this wallet.
	Dialect json.RawMessage
	Alias   string
	Network bolt11.Network
	CanSend bool
	// Cannot is what else the connection is known not to allow.
	Cannot []Ability
}

// Ability is something besides paying that a connection may allow.
type Ability string

// The abilities. A wallet that can list its history can also check payments.
const (
	ShowBalance   Ability = "show_balance"
	Receive       Ability = "receive"
	ListHistory   Ability = "list_history"
	CheckPayments Ability = "check_payments"
)

// Linker connects a wallet that takes a public key, so that no secret is pasted.
type Linker interface {
	// Begin makes a key, which is a secret, and the URL of the wallet's page that
	// approves it. That page sends the browser on to returnTo.
	Begin(request LinkRequest, returnTo string) (key, approvalURL string, err error)
	// Complete makes a connection string of the key and of what the browser came back with.
	Complete(key string, returned url.Values) (connectionString string, err error)
}

// LinkRequest is what to ask of a wallet.
type LinkRequest struct {
	// HubURL is as the owner typed it. Empty means the hosted service.
	HubURL string
	Budget msat.Amount
	// Renewal is one of Renewals.
	Renewal string
	// NoNotifications is for a wallet that has none, and refuses to be asked for them.
	NoNotifications bool
}

// Renewals are the periods of a wallet's own budget.
var Renewals = []string{"daily", "weekly", "monthly", "yearly", "never"}

// Budget is the wallet's own cap on what a connection spends, fees included.
type Budget struct {
	Total, Used msat.Amount
	// LargestPayment allows for what the wallet keeps back for fees.
	LargestPayment msat.Amount
	// Renewal is one of Renewals, or empty. RenewsAt may be zero.
	Renewal  string
	RenewsAt time.Time
}

// Remote is all that Satchel needs of a wallet. Its answers are already free of
// the wallet's quirks, and its errors are faults that a caller may be shown.
type Remote interface {
	Balance(ctx context.Context) (msat.Amount, error)
	// Budget returns nil if the wallet has none, or no way to tell.
	Budget(ctx context.Context) (*Budget, error)
	// MakeInvoice returns the invoice's text, unchecked.
	MakeInvoice(ctx context.Context, request InvoiceRequest) (string, error)
	// History reads a page of the wallet's records, newest first.
	History(ctx context.Context, paging store.Paging) (store.Page[Record], error)
	// FindInvoice returns the record of an invoice that the wallet issued, or NOT_FOUND.
	FindInvoice(ctx context.Context, paymentHash string) (Record, error)
	// PaidInvoices reads, in one request, a page of the paid invoices that were
	// issued since a time by the wallet's clock. Pages count from zero.
	PaidInvoices(ctx context.Context, since time.Time, page int) (paid []Record, more bool, err error)
	// PaidHints gives, until ctx ends, the payment hashes of invoices that the
	// wallet announces as paid. A hint proves nothing, and any may be missed.
	PaidHints(ctx context.Context) <-chan string
	// FindPayment asks for the wallet's records of paying an invoice. ctx must have a deadline.
	FindPayment(ctx context.Context, query PaymentQuery) PaymentReport
	// Reach starts to prove the way to the wallet open, for a payment that may be
	// prepared before ctx ends. It returns at once.
	Reach(ctx context.Context)
	// PreparePayment proves the way to the wallet open and signs a request to
	// pay. Nothing is sent yet. Every error is WALLET_UNAVAILABLE.
	PreparePayment(ctx context.Context, request PaymentRequest) (PreparedPayment, error)
	// Listen hears late replies to a payment that another process sent.
	Listen(requestID, paymentHash string) Replies
}

// InvoiceRequest describes an invoice to issue.
type InvoiceRequest struct {
	Amount          msat.Amount
	Description     string
	DescriptionHash string
	// ExpirySeconds is zero for the wallet's default.
	ExpirySeconds int64
}

// Direction says which way money went. Empty means that the wallet did not say.
type Direction string

// The directions.
const (
	Incoming Direction = "incoming"
	Outgoing Direction = "outgoing"
)

// State is what a record shows.
type State string

// The states. Only an incoming record can be Expired.
const (
	Settled State = "settled"
	Pending State = "pending"
	Failed  State = "failed"
	Expired State = "expired"
	Unknown State = "unknown"
)

// Record is an entry in a wallet's books. Its times are by the wallet's clock,
// and zero if the wallet gave none.
type Record struct {
	Direction   Direction
	State       State
	PaymentHash string
	// Preimage is set only if the record is Settled and it hashes to PaymentHash.
	Preimage    string
	Description string
	Amount      msat.Amount
	// Fee is nil if the wallet named none.
	Fee                  *msat.Amount
	CreatedAt, SettledAt time.Time
	// ExpiresAt is set only by FindInvoice.
	ExpiresAt time.Time
}

// PaymentQuery names a payment to look for.
type PaymentQuery struct {
	Invoice, PaymentHash string
	// SentAt has the time of its request, and then those of any others for its hash.
	SentAt []time.Time
	// EveryRecord goes on after a lookup that is settled or pending, for a hash
	// that the wallet may have tried more than once.
	EveryRecord bool
}

// PaymentReport is what came of asking a wallet about a payment.
type PaymentReport struct {
	// Records are the outgoing ones of the payment's hash.
	Records []Record
	Listed  Listed
	// ClockAhead is how far the wallet's replies are dated ahead of this process's clock. It is zero if unknown.
	ClockAhead time.Duration
	// Answered means that asking again now would show no more.
	Answered bool
	// Complete means that the wallet would have shown any record that it has.
	Complete bool
	// NoList means that the wallet offers only lookups.
	NoList bool
	// Silent and Throttled say why a wallet did not answer.
	Silent, Throttled bool
	// Ended is ErrRevoked or ErrExpired if it counts as Silent because it said only that.
	Ended error
}

// Listed is what a search of the wallet's list showed of other payments.
type Listed struct {
	// NotFailed are the hashes of those that it calls neither failed nor expired.
	NotFailed []string
	// Newest are the records that were read without a gap from the newest on.
	Newest []Record
}

// PaymentRequest asks a wallet to pay.
type PaymentRequest struct {
	Invoice, PaymentHash string
	// Amount is zero if the invoice names it.
	Amount msat.Amount
	// ExpiresAt lets the wallet drop a request that reaches it later. Not all do.
	ExpiresAt time.Time
}

// PreparedPayment is a signed request to pay, and the replies to it.
type PreparedPayment interface {
	Replies
	// RequestID is different for every request.
	RequestID() string
	// Send publishes the request. It is called at most once.
	Send(ctx context.Context) error
}

// Replies are a wallet's answers to one request to pay. It may give several.
type Replies interface {
	// Next waits for a reply. One that has already come is returned even if ctx
	// has ended. It may be called again after ctx's error or ErrRelayRefused.
	Next(ctx context.Context) (Reply, error)
	// Close stops listening. It must always be called.
	Close()
}

var (
	// ErrNotSent is proof that a request never left Satchel.
	ErrNotSent = errors.New("the request was not sent")
	// ErrRelayRefused is a relay's claim to have dropped a request. It proves nothing.
	ErrRelayRefused = errors.New("the relay refused the request")
	// ErrRevoked is in the error of a wallet which no longer knows the connection.
	ErrRevoked = errors.New("the connection was revoked")
	// ErrExpired is in the error of a wallet which says that the connection has passed its end.
	ErrExpired = errors.New("the connection has expired")
)

// Reply is a wallet's answer to a request to pay.
type Reply struct {
	// Preimage is set only if it hashes to the payment hash. Fee goes with it,
	// and is nil if the wallet named none.
	Preimage string
	Fee      *msat.Amount
	// Error is the wallet's own words, cut short and redacted.
	Error string
	// Refusal is set if Error is one that wallets give before they try to pay.
	// It is the code to report the failure under.
	Refusal fault.Code
	// Ended is ErrRevoked or ErrExpired if Error says so.
	Ended error
	// AlreadyPaid means that Error says the invoice is paid, or is being paid, already.
	AlreadyPaid bool
	// InFlight means that Error speaks of a payment that goes on, which may be this request's.
	InFlight bool
	// At is when the wallet replied, by its own clock, to the second.
	At time.Time
}
