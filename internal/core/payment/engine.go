// Package payment is the one path by which money leaves a wallet.
//
// For any number of processes, and across a crash at any point:
//
//  1. An order takes a new attempt only when its earlier ones have failed, and
//     their wallets have just been asked again.
//  2. Nothing reaches a wallet before its record and its hold are durable.
//  3. No payment starts unless its amount and fee reserve fit the budget.
//  4. SUCCEEDED and FAILED need evidence, and are corrected by better evidence.
//  5. Once a revocation, a pause or a tighter rule is committed, no payment
//     that breaks it starts.
//  6. Each outcome is committed together with its activity entry.
//
// A payment's way is pay.go, admit.go, decide.go, deliver.go, judge.go and
// record.go. What each kind of evidence may change is in ledger/outcome.go.
package payment

import (
	"context"
	"log/slog"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

// Engine pays, and finds out what became of payments. All that it knows is in the store.
type Engine struct {
	Store   store.Store
	Keys    *vault.Keyring
	Wallets Wallets
	SignIns SignIns
	LNURL   LNURL
	// Prices is used only for amounts in fiat, and for owners who chose a currency.
	Prices *price.Service
	// Mail is nil when none is configured.
	Mail    mail.Sender
	Limiter *ratelimit.Limiter
	Log     *slog.Logger
	Now     func() time.Time

	// Endpoint is the instance's public URL, for links to its pages.
	Endpoint string
	// PaymentWait is how long a call waits for the wallet's reply.
	PaymentWait time.Duration
	// ReconcileEvery is the shortest time between two checks of a payment.
	ReconcileEvery time.Duration
	// HandOff has Listen run for ref by something that outlives this request.
	// It returns promptly. A hand-off may be lost or repeated.
	HandOff func(ctx context.Context, ref Ref)

	retries retryQueue
}

// Wallets is the part of wallet.Service that the engine uses.
type Wallets interface {
	Open(accountID string, w account.Wallet) (wallet.Remote, error)
	Mint(ctx context.Context, accountID string, w account.Wallet, request wallet.InvoiceRequest) (*bolt11.Invoice, error)
}

// LNURL is the part of lnurl.Client that the engine uses.
type LNURL interface {
	Invoice(ctx context.Context, target lnurl.Target, amount msat.Amount, comment string) (lnurl.Minted, error)
	Verify(ctx context.Context, verifyURL string) (lnurl.Verification, error)
}

// SignIns is the part of signin.Service that the engine uses.
type SignIns interface {
	Confirm(ctx context.Context, accountID, subject string, proof signin.Proof) error
}

// Ref names a payment from outside any request.
type Ref struct {
	AccountID string `json:"accountId"`
	PaymentID string `json:"paymentId"`
}

func (e *Engine) now() time.Time { return e.Now().UTC().Truncate(time.Millisecond) }
