package payment

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	// maxHistoryPages bounds the search of a wallet's history.
	maxHistoryPages = 5
	// historyMargin widens that search, for a wallet that is slow or whose clock is off.
	historyMargin = 10 * time.Minute
)

func (e *Engine) openWalletOf(owner *account.Account, p *payment) (*nwc.Wallet, error) {
	wallet := owner.Wallet(p.WalletID)
	if wallet == nil {
		return nil, fmt.Errorf("the wallet of payment %s is no longer in its account", p.ID)
	}
	return e.Wallets.Open(p.AccountID, *wallet)
}

// investigate asks the wallet, and then the payee, what became of p. It sends
// no payment. wallet is nil if it is known to be out of reach.
func (e *Engine) investigate(ctx context.Context, wallet *nwc.Wallet, p *payment) (verdict, inquiry) {
	var asked inquiry
	if wallet != nil {
		asked = inquire(ctx, wallet, p)
	}
	v := asked.found.verdict(p)
	if v.status == Unknown && p.Payee.VerifyURL != "" {
		said, err := e.LNURL.Verify(ctx, p.Payee.VerifyURL)
		if err == nil && said.Settled && bolt11.ProvesPayment(said.Preimage, p.Hash) {
			v = succeeded(proof{Preimage: said.Preimage})
		}
	}
	return v, asked
}

// inquiry is what came of asking a wallet about a payment.
type inquiry struct {
	found              findings
	lookupErr, listErr error
}

func (i inquiry) silent() bool {
	return fault.Is(i.lookupErr, fault.WalletUnavailable) && fault.Is(i.listErr, fault.WalletUnavailable)
}

func (i inquiry) throttled() bool {
	return fault.Is(i.lookupErr, fault.RateLimited) || fault.Is(i.listErr, fault.RateLimited)
}

// conclusive reports whether asking again would show no other record.
func (i inquiry) conclusive() bool {
	final := func(err error) bool {
		return err == nil || fault.Is(err, fault.NotFound) || fault.Is(err, fault.Forbidden)
	}
	return len(i.found) > 0 || final(i.lookupErr) && final(i.listErr)
}

// inquire gets the wallet's outgoing records of p's hash from a lookup or its
// history. A lookup gives one record, so a failed one may hide another in flight.
func inquire(ctx context.Context, wallet *nwc.Wallet, p *payment) inquiry {
	lookingUp, cancel := halfOf(ctx)
	defer cancel()
	tx, err := wallet.Lookup(lookingUp, p.Hash)
	asked := inquiry{lookupErr: err}
	if err == nil && isOutgoing(tx, p) {
		asked.found = findings{tx}
		if tx.State == nwc.Pending || asked.found.verdict(p).status == Succeeded {
			return asked
		}
	}

	listing, cancel := halfOf(ctx)
	defer cancel()
	listed, err := searchHistory(listing, wallet, p)
	asked.listErr = err
	if len(listed) > 0 {
		asked.found = listed
	}
	return asked
}

// searchHistory looks first among the newest records, and then, if later
// payments have buried this one, around the time that it was sent.
func searchHistory(ctx context.Context, wallet *nwc.Wallet, p *payment) (findings, error) {
	filter := nwc.Filter{Direction: nwc.Outgoing, From: p.StartedAt.Add(-historyMargin), Unpaid: true}
	around := p.StartedAt.Add(historyMargin)
	for range maxHistoryPages {
		page, err := wallet.Transactions(ctx, filter)
		found := slices.DeleteFunc(slices.Clone(page), func(tx nwc.Transaction) bool { return !isOutgoing(tx, p) })
		if err != nil || len(found) > 0 || len(page) < nwc.MaxPage {
			return found, err
		}
		filter.Offset += len(page)
		if filter.Until.IsZero() && page[len(page)-1].CreatedAt.After(around) {
			filter.Until, filter.Offset = around, 0
		}
	}
	return nil, nil
}

// isOutgoing guards against unrelated records, and against the incoming side of
// a payment within one wallet service, whose preimage is known while unpaid.
func isOutgoing(tx nwc.Transaction, p *payment) bool {
	return tx.Direction == nwc.Outgoing && (tx.PaymentHash == p.Hash || tx.PaymentHash == "" && strings.EqualFold(tx.Invoice, p.Invoice))
}

// halfOf leaves time for the next source of evidence when this one is silent.
func halfOf(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Until(deadlineOf(ctx))/2)
}
