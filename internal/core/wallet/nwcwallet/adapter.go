// Package nwcwallet adapts Nostr Wallet Connect to the wallet port. Every
// wallet's departures from NIP-47 are dealt with here, and classify.go alone
// says what a record or a reply shows.
package nwcwallet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
)

// Connector is a wallet.Connector through Nostr relays.
type Connector struct {
	Relays *nwc.Pool
	// OnlyRelay is set in the sandbox, which refuses a wallet on any other.
	OnlyRelay string
}

// dialect is what is stored of how to speak to a wallet.
type dialect struct {
	nwc.Dialect
	// NoBudget means that the wallet does not list get_budget.
	NoBudget bool `json:"noBudget,omitempty"`
}

// Open returns the wallet that a stored connection reaches.
func (c *Connector) Open(connectionString string, stored json.RawMessage) (wallet.Remote, error) {
	var d dialect
	if err := json.Unmarshal(stored, &d); err != nil {
		return nil, fmt.Errorf("read a wallet's dialect: %w", err)
	}
	client, err := c.Relays.Open(connectionString, d.Dialect)
	if err != nil {
		return nil, err
	}
	return remote{client: client, asksBudget: !d.NoBudget}, nil
}

// New adapts one wallet's client, and asks it only for what NIP-47 has.
func New(client *nwc.Wallet) wallet.Remote { return remote{client: client} }

type remote struct {
	client     *nwc.Wallet
	asksBudget bool
}

func (r remote) now() time.Time {
	if r.client.Now == nil {
		return time.Now()
	}
	return r.client.Now()
}

func (r remote) Balance(ctx context.Context) (msat.Amount, error) {
	balance, err := r.client.Balance(ctx)
	return balance, portError(err)
}

func (r remote) MakeInvoice(ctx context.Context, request wallet.InvoiceRequest) (string, error) {
	made, err := r.client.MakeInvoice(ctx, nwc.InvoiceRequest(request))
	return made.Invoice, portError(err)
}

func (r remote) Reach(ctx context.Context) { r.client.Link.Reach(ctx) }

func (r remote) PreparePayment(ctx context.Context, request wallet.PaymentRequest) (wallet.PreparedPayment, error) {
	exchange, err := r.client.PreparePayment(ctx, request.Invoice, request.Amount, request.ExpiresAt)
	if err != nil {
		return nil, err
	}
	return prepared{replies{exchange, request.PaymentHash}, exchange}, nil
}

func (r remote) Listen(requestID, paymentHash string) wallet.Replies {
	return replies{r.client.Link.Listen(requestID), paymentHash}
}

type prepared struct {
	replies
	exchange nwc.Exchange
}

func (p prepared) RequestID() string { return p.exchange.EventID() }

func (p prepared) Send(ctx context.Context) error { return portError(p.exchange.Send(ctx)) }

type replies struct {
	listener    nwc.Listener
	paymentHash string
}

func (r replies) Next(ctx context.Context) (wallet.Reply, error) {
	reply, err := r.listener.Await(ctx)
	if err != nil {
		return wallet.Reply{}, portError(err)
	}
	return classifyReply(reply, r.paymentHash), nil
}

func (r replies) Close() { r.listener.Close() }

func portError(err error) error {
	switch {
	case errors.Is(err, nwc.ErrNotSent):
		return errors.Join(err, wallet.ErrNotSent)
	case errors.Is(err, nwc.ErrRelayRefused):
		return errors.Join(err, wallet.ErrRelayRefused)
	case endings[nwc.RefusalCode(err)] != nil:
		return errors.Join(err, endings[nwc.RefusalCode(err)])
	default:
		return err
	}
}
