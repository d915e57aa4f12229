// Package nwc reaches wallets over Nostr Wallet Connect (NIP-47).
package nwc

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// The kinds of event that NIP-47 uses.
const (
	KindInfo    = 13194
	KindRequest = 23194
	KindReply   = 23195
)

// The methods that Satchel calls. Only MethodPayInvoice moves money.
const (
	MethodGetInfo          = "get_info"
	MethodGetBalance       = "get_balance"
	MethodGetBudget        = "get_budget"
	MethodMakeInvoice      = "make_invoice"
	MethodLookupInvoice    = "lookup_invoice"
	MethodListTransactions = "list_transactions"
	MethodPayInvoice       = "pay_invoice"
)

// Error codes of NIP-47. It has more, and wallets also invent their own.
const (
	CodeInsufficientBalance   = "INSUFFICIENT_BALANCE"
	CodeUnsupportedEncryption = "UNSUPPORTED_ENCRYPTION"
	CodeQuotaExceeded         = "QUOTA_EXCEEDED"
	CodeRestricted            = "RESTRICTED"
	CodeUnauthorized          = "UNAUTHORIZED"
	CodeNotImplemented        = "NOT_IMPLEMENTED"
	CodeRateLimited           = "RATE_LIMITED"
	CodeNotFound              = "NOT_FOUND"
	CodePaymentFailed         = "PAYMENT_FAILED"
	CodeInternal              = "INTERNAL"
	// CodeExpired is Alby Hub's, for a connection past its end.
	CodeExpired = "EXPIRED"
)

var (
	// ErrNotSent is proof that a request never reached the wallet: no byte of
	// it was written to a socket. No other error proves anything.
	ErrNotSent = errors.New("the request was not sent")
	// ErrRelayRefused means that the relay said it refused the request. It may
	// pass the request on all the same.
	ErrRelayRefused = errors.New("the relay refused the request")
)

// Link carries requests to one wallet.
type Link interface {
	// Prepare makes sure that a reply will be heard, and signs the request
	// once. Before a payment it also makes sure that the wallet is there, by a
	// cheap read if need be. The request itself is not published.
	Prepare(ctx context.Context, method string, params any, expiresAt time.Time) (Exchange, error)
	// Reach starts to make sure that the wallet is there, so that a payment
	// prepared before ctx ends need not wait for that. It returns at once.
	Reach(ctx context.Context)
	// Listen hears late replies to a request that another process sent.
	Listen(eventID string) Listener
}

// Listener hears the replies to one request. One goroutine at a time may use it.
type Listener interface {
	// Await returns the next reply: a payment may get several. One that has
	// already come is returned even if ctx has ended. Await may be called
	// again after ctx's error and after ErrRelayRefused, which it gives once.
	Await(ctx context.Context) (Reply, error)
	// Close stops listening. It must always be called.
	Close()
}

// Exchange is one signed request, and the listener for its replies.
type Exchange interface {
	Listener
	EventID() string
	// Send publishes the request. It is called at most once.
	Send(ctx context.Context) error
}

// Reply is what a wallet answered.
type Reply struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  *WalletError    `json:"error,omitempty"`
	// At is when the wallet signed the reply, by its own clock.
	At time.Time `json:"-"`
}

// WalletError is a wallet's refusal or failure, in its own words.
type WalletError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *WalletError) Error() string {
	if e.Code == "" || e.Message == "" {
		return e.Code + e.Message
	}
	return e.Code + ": " + e.Message
}

// RefusalCode returns the code of the wallet's own error in err, if there is one.
func RefusalCode(err error) string {
	if refusal, ok := errors.AsType[*WalletError](err); ok {
		return refusal.Code
	}
	return ""
}

// Paid returns what a reply to pay_invoice claims. The preimage is unchecked,
// and the fee is nil if the wallet named none.
func (r Reply) Paid() (preimage string, fee *msat.Amount) {
	var paid struct {
		Preimage text   `json:"preimage"`
		Fee      number `json:"fees_paid"`
	}
	if json.Unmarshal(r.Result, &paid) != nil {
		return "", nil
	}
	return paid.Preimage.lower(), paid.Fee.size()
}
