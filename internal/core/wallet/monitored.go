package wallet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// sighting is what one call showed of a wallet.
type sighting struct {
	status  Status
	problem string
	at      time.Time
	// answeredAt is the latest answer known, and may be zero.
	answeredAt time.Time
	// forbidden is a refusal of one method, which a connection gives even once it has expired.
	forbidden bool
}

// sightingOf reads the error, or nil, from a Remote. A refusal is an answer.
func sightingOf(err error, at time.Time) sighting {
	seen := sighting{status: Active, at: at.UTC(), answeredAt: at.UTC()}
	switch {
	case errors.Is(err, ErrRevoked):
		seen.status, seen.problem = Revoked, "The wallet says that this connection was revoked. It takes a new one from the wallet's own app."
	case errors.Is(err, ErrExpired):
		seen.status, seen.problem = ConnectionExpired, "The wallet says that this connection has expired. It can be extended or replaced in the wallet's own app."
	case fault.Is(err, fault.WalletUnavailable):
		seen.status, seen.problem, seen.answeredAt = Unreachable, fault.From(err).Message, time.Time{}
	default:
		seen.forbidden = fault.Is(err, fault.Forbidden)
	}
	return seen
}

// monitored is a Remote that tells a Monitor whether the wallet answers.
type monitored struct {
	Remote
	monitor             *Monitor
	accountID, walletID string
}

func (r monitored) saw(ctx context.Context, err error) {
	r.monitor.saw(ctx, r.accountID, r.walletID, err)
}

func (r monitored) Balance(ctx context.Context) (msat.Amount, error) {
	balance, err := r.Remote.Balance(ctx)
	r.saw(ctx, err)
	return balance, err
}

func (r monitored) MakeInvoice(ctx context.Context, request InvoiceRequest) (string, error) {
	invoice, err := r.Remote.MakeInvoice(ctx, request)
	r.saw(ctx, err)
	return invoice, err
}

func (r monitored) History(ctx context.Context, paging store.Paging) (store.Page[Record], error) {
	page, err := r.Remote.History(ctx, paging)
	if !errors.Is(err, store.ErrBadCursor) {
		r.saw(ctx, err)
	}
	return page, err
}

func (r monitored) FindPayment(ctx context.Context, query PaymentQuery) PaymentReport {
	report := r.Remote.FindPayment(ctx, query)
	if report.Silent {
		r.saw(ctx, cmp.Or[error](report.Ended, fault.New(fault.WalletUnavailable, "The wallet did not answer.")))
	} else if report.Complete || len(report.Records) > 0 {
		r.saw(ctx, nil)
	}
	return report
}

// PreparePayment may reach only the relay, so its success says nothing of the wallet.
func (r monitored) PreparePayment(ctx context.Context, request PaymentRequest) (PreparedPayment, error) {
	prepared, err := r.Remote.PreparePayment(ctx, request)
	if err != nil {
		r.saw(ctx, err)
		return nil, err
	}
	return monitoredPayment{prepared, r}, nil
}

type monitoredPayment struct {
	PreparedPayment
	wallet monitored
}

func (p monitoredPayment) Next(ctx context.Context) (Reply, error) {
	reply, err := p.PreparedPayment.Next(ctx)
	if err == nil {
		p.wallet.saw(ctx, reply.Ended)
	}
	return reply, err
}
