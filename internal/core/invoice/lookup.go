package invoice

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Lookup says whether an invoice was paid. While it is not paid or expired, it
// waits up to wait for its status to change. An empty walletID means the wallet
// that issued it, or the default one for an invoice that has no record.
func (s *Service) Lookup(ctx context.Context, c *access.Caller, walletID, paymentHash string, wait time.Duration) (Invoice, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	paymentHash, err := wallet.CheckHash(paymentHash)
	if err != nil {
		return Invoice{}, err
	}
	w, walletErr := c.Wallet(walletID)
	if walletID != "" && walletErr != nil {
		return Invoice{}, walletErr
	}
	record := recordAt(c.AccountID, paymentHash)
	if err := s.load(ctx, c.AccountID, record); err != nil {
		return Invoice{}, err
	}
	if issuer := record.Value.WalletID; record.Exists() && Given(c, issuer) && (walletID == "" || walletID == issuer) {
		return s.lookUpRecorded(ctx, waiting, &c.Account.Value, record)
	}
	if walletErr != nil {
		return Invoice{}, walletErr
	}
	from, err := s.open(&c.Account.Value, w.ID, wallet.Caller)
	if err != nil {
		return Invoice{}, err
	}
	return from.lookUpUnrecorded(ctx, waiting, paymentHash)
}

func (s *Service) lookUpRecorded(ctx, waiting context.Context, owner *account.Account, record *store.Record[stored]) (Invoice, error) {
	if record.Value.final() {
		return record.Value.view(s.Now()), nil
	}
	from, err := s.open(owner, record.Value.WalletID, wallet.Caller)
	if err == nil {
		hints := from.hints(waiting)
		if err = from.checkOrShare(ctx, record); !fault.Is(err, fault.Internal) {
			err = from.as(wallet.Watcher).await(waiting, record, hints, err)
		}
	}
	if fault.Is(err, fault.Internal) {
		return Invoice{}, err
	}
	return record.Value.viewAfter(err, s.Now()), nil
}

// checkOrShare is check. Once the asker's share is used, it falls back on the
// sweep that all who wait have in common.
func (s source) checkOrShare(ctx context.Context, record *store.Record[stored]) error {
	err := s.check(ctx, record)
	if fault.Is(err, fault.RateLimited) && s.as(wallet.Watcher).sweepForWaiters(ctx) == nil {
		return store.Load(ctx, s.Store, record)
	}
	return err
}

// viewAfter is view after a check that ended in err. A wallet that is only being
// spared is still watched, so what is stored of it stands.
func (i *stored) viewAfter(err error, now time.Time) Invoice {
	v := i.view(now)
	if v.Unchecked = err != nil && !i.final(); v.Unchecked && v.Status == Open && !fault.Is(err, fault.RateLimited) {
		v.Status = Unknown
	}
	return v
}

// lookUpUnrecorded answers from the wallet alone, for an invoice that was made
// in the wallet's own app, for a transfer, or before invoices were recorded.
func (s source) lookUpUnrecorded(ctx, waiting context.Context, paymentHash string) (Invoice, error) {
	hints := s.hints(waiting)
	found, err := s.ask(ctx, paymentHash)
	again := time.NewTicker(askEvery)
	defer again.Stop()
	for err == nil && found.Status != Paid && found.Status != Expired {
		select {
		case hash := <-hints:
			if hash != paymentHash {
				continue
			}
		case <-again.C:
		case <-waiting.Done():
			return found, nil
		}
		if newer, err := s.ask(waiting, paymentHash); err == nil {
			found = newer
		} else if waiting.Err() == nil {
			found.Unchecked = true
		}
	}
	return found, err
}

func (s source) ask(ctx context.Context, paymentHash string) (Invoice, error) {
	if err := s.allow(ctx); err != nil {
		return Invoice{}, err
	}
	askedAt := s.now()
	said, err := s.remote.FindInvoice(ctx, paymentHash)
	if fault.Is(err, fault.NotFound) {
		err = fault.New(fault.NotFound, "This wallet has no invoice of its own with that payment hash. For money that was sent, use wallet_payment_status.")
	}
	if err != nil {
		return Invoice{}, err
	}
	i := stored{
		WalletID: s.walletID, PaymentHash: paymentHash, Amount: said.Amount, Description: redact.Text(wallet.InWords(said.Description)),
		CreatedAt: said.CreatedAt, ExpiresAt: said.ExpiresAt,
	}.after(said, askedAt)
	found := i.view(askedAt)
	switch {
	case said.State == wallet.Expired:
		found.Status = Expired
	case said.ExpiresAt.IsZero() && !i.paid():
		found.Status = Unknown
	}
	return found, nil
}

// Verify is Lookup for a stranger, who is told only of the invoices that the address gave.
func (s *Service) Verify(ctx context.Context, accountID, username, paymentHash string) (_ Invoice, found bool, _ error) {
	record, owner := recordAt(accountID, paymentHash), account.At(accountID)
	if err := s.load(ctx, accountID, record, owner); err != nil || record.Value.Username != username {
		return Invoice{}, false, err
	}
	if !record.Value.final() {
		from, err := s.open(&owner.Value, record.Value.WalletID, wallet.Payer)
		if err == nil {
			err = from.checkOrShare(ctx, record)
		}
		// Past the payers' share the record answers, which the watch keeps current.
		if err != nil && !fault.Is(err, fault.RateLimited) {
			return Invoice{}, true, err
		}
	}
	return record.Value.view(s.Now()), true, nil
}
