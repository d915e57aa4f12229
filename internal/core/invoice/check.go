package invoice

import (
	"cmp"
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// source is a wallet that is asked about its invoices, on someone's behalf.
type source struct {
	*Service
	owner    *account.Account
	walletID string
	remote   wallet.Remote
	asker    wallet.Asker
}

var errWalletGone = fault.New(fault.WalletNotFound, "The wallet that made this invoice is gone.")

func (s *Service) open(owner *account.Account, walletID string, asker wallet.Asker) (source, error) {
	w := owner.Wallet(walletID)
	if w == nil {
		return source{}, errWalletGone
	}
	remote, err := s.Wallets.Open(owner.ID, *w)
	return source{s, owner, walletID, remote, asker}, err
}

func (s source) as(asker wallet.Asker) source {
	s.asker = asker
	return s
}

func (s source) allow(ctx context.Context) error {
	return wallet.AllowChecks(ctx, s.Store, s.Now(), s.walletID, s.asker, 1)
}

// unreachable reports whether asking the same wallet something else is pointless for now.
func unreachable(err error) bool {
	return fault.Is(err, fault.WalletUnavailable) || fault.Is(err, fault.RateLimited) || fault.Is(err, fault.Internal)
}

// check looks an invoice up, and stores what the wallet says. A wallet that has
// lost the invoice, or will not show it, proves nothing; only the second is an error.
func (s source) check(ctx context.Context, record *store.Record[stored]) error {
	if err := s.allow(ctx); err != nil {
		return err
	}
	askedAt := s.now()
	said, refusal := s.remote.FindInvoice(ctx, record.Value.PaymentHash)
	if unreachable(refusal) {
		return refusal
	}
	if err := s.record(ctx, record, said, askedAt); err != nil || fault.Is(refusal, fault.NotFound) {
		return err
	}
	return refusal
}

// record stores a wallet's answer, and leaves record current. Nothing else makes an invoice paid.
func (s source) record(ctx context.Context, record *store.Record[stored], said wallet.Record, askedAt time.Time) error {
	stale := false
	return store.Retry(ctx, func() (err error) {
		if stale {
			if err := store.Load(ctx, s.Store, record); err != nil {
				return err
			}
		}
		if stale = true; !record.Exists() || record.Value.paid() {
			return nil
		}
		next := record.Value.after(said, askedAt)
		if !next.paid() {
			return s.commit(ctx, record, next)
		}
		if next.Transfer, err = s.isTransfer(ctx, &next); err != nil {
			return err
		}
		return s.commit(ctx, record, next, notify.Record(s.owner, s.Now(), next.paidEvent())...)
	})
}

// after is the invoice once the wallet has said this of it.
func (i stored) after(said wallet.Record, askedAt time.Time) stored {
	i.AskedAt, i.Unclear = latest(i.AskedAt, askedAt), false
	switch said.State {
	case wallet.Settled:
		i.SettledAt, i.Preimage = said.SettledAt, said.Preimage
		// The wallet's clock must not date income before the invoice, or in the future.
		paidAt := cmp.Or(said.SettledAt, i.ExpiresAt, askedAt)
		i.PaidAt = latest(i.CreatedAt, earliest(paidAt, askedAt)).UTC()
	case wallet.Pending, wallet.Expired, wallet.Failed:
		i.UnpaidAt = latest(i.UnpaidAt, askedAt)
	default:
		i.Unclear = true
	}
	return i
}

// paidData is the data of the event invoice.paid.
type paidData struct {
	PaymentHash string    `json:"paymentHash"`
	WalletID    string    `json:"walletId"`
	AmountSats  int64     `json:"amountSats"`
	AmountMsat  int64     `json:"amountMsat"`
	Reference   string    `json:"reference,omitempty"`
	Username    string    `json:"username,omitempty"`
	Transfer    bool      `json:"transfer,omitempty"`
	PaidAt      time.Time `json:"paidAt"`
}

func (i *stored) paidEvent() notify.Event {
	event := notify.Event{
		Type: notify.InvoicePaid, Path: "/wallet/invoices/" + i.PaymentHash,
		Title: "You received " + notify.Sats(i.Amount.SatsDown()), Text: "An invoice was paid.",
		Data: paidData{i.PaymentHash, i.WalletID, i.Amount.SatsDown(), int64(i.Amount), i.Reference, i.Username, i.Transfer, i.PaidAt},
	}
	switch {
	case i.Transfer:
		event.Text = "It came from a wallet of your own."
	case i.Username != "":
		event.Text = "Paid to your address " + notify.Quote(i.Username) + "."
	case i.Description != "":
		event.Text = "For " + notify.Quote(i.Description) + "."
	}
	return event
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
