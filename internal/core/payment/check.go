package payment

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
)

// worthChecking reports whether a check could change p.
func (e *Engine) worthChecking(p *ledger.Payment) bool {
	now := e.now()
	abandoned := p.Status == ledger.Pending && !now.Before(p.StartedAt.Add(e.longestCall()))
	return abandoned || p.Lapsed(now) || p.MayChange()
}

// check finds out what it can of p within limit, records that, and returns the
// payment as it then is. remote is nil if the wallet is known to be out of reach.
func (e *Engine) check(ctx context.Context, owner *account.Account, remote wallet.Remote, p *ledger.Payment, limit time.Duration) (*ledger.Payment, wallet.PaymentReport, error) {
	if !e.worthChecking(p) {
		return p, wallet.PaymentReport{}, nil
	}
	books := ledger.BooksOf(owner, p)
	var heard evidence
	var err error
	if p.Status == ledger.AwaitingApproval {
		err = e.recordFinding(ctx, books, "", lapse)
	} else {
		asking, cancel := withTimeReserve(ctx, recordingTime, limit)
		defer cancel()
		heard = e.investigate(asking, owner, remote, p, evidence{})
		err = e.recordEvidence(ctx, owner, books, p.RequestID, heard)
	}
	if err != nil {
		return p, heard.report, err
	}
	return &books.Payment.Value, heard.report, nil
}

// recheck is a check for a caller who is waiting. If it fails, the payment as
// stored is still a true answer.
func (e *Engine) recheck(ctx context.Context, owner *account.Account, p *ledger.Payment) *ledger.Payment {
	after, _ := e.recheckWithReport(ctx, owner, p)
	return after
}

func (e *Engine) recheckWithReport(ctx context.Context, owner *account.Account, p *ledger.Payment) (*ledger.Payment, wallet.PaymentReport) {
	if !e.worthChecking(p) {
		return p, wallet.PaymentReport{}
	}
	remote, openErr := e.openWalletOf(owner, p)
	after, report, err := e.check(ctx, owner, remote, p, recheckTime)
	if err := errors.Join(openErr, err); err != nil {
		e.Log.WarnContext(ctx, "payment was not rechecked", "paymentId", p.ID, "error", err)
	}
	return after, report
}

func (e *Engine) openWalletOf(owner *account.Account, p *ledger.Payment) (wallet.Remote, error) {
	stored := owner.Wallet(p.WalletID)
	if stored == nil {
		return nil, fmt.Errorf("the wallet of payment %s is no longer in its account", p.ID)
	}
	return e.Wallets.Open(p.AccountID, *stored)
}

// investigate adds to what was heard: it asks the wallet, and then the payee if
// the wallet leaves the outcome or the preimage open. It sends no payment.
func (e *Engine) investigate(ctx context.Context, owner *account.Account, remote wallet.Remote, p *ledger.Payment, heard evidence) evidence {
	heard.askedAt, heard.askedOn = e.now(), p.Basis
	if remote != nil {
		siblings, err := e.loadSiblings(ctx, p)
		heard.siblings = siblings
		heard.report = remote.FindPayment(ctx, queryFor(p, heard))
		// A record may be a sibling's, and a connection that came later may not see the payment.
		unseen := len(heard.report.Records) == 0 && p.Basis != ledger.WalletRefusal && connectionReplaced(owner, p)
		heard.report.Answered = heard.report.Answered && err == nil
		heard.report.Complete = heard.report.Complete && err == nil && !unseen
	}
	found := heard.judge(p, heard.siblings)
	after := p.After(found, heard.askedAt, e.ReconcileEvery)
	walletShowsFailure := after.Basis == ledger.FailedRecord || after.Basis == ledger.WalletRefusal && heard.report.Complete
	if after.Proof.Preimage == "" && after.MayChange() && !walletShowsFailure {
		heard.payeeProof = e.askPayee(ctx, owner, p)
	}
	return heard
}

// connectionReplaced reports whether p's wallet has had another connection since p was sent.
func connectionReplaced(owner *account.Account, p *ledger.Payment) bool {
	w := owner.Wallet(p.WalletID)
	return w != nil && w.ReplacedAt.After(p.StartedAt)
}

// mayBeRetried reports whether p's hash can have taken a later attempt.
func mayBeRetried(p *ledger.Payment) bool { return p.Status == ledger.Failed || p.WasFailed }

// loadSiblings reads nothing for a first attempt that has never failed, which can have none.
func (e *Engine) loadSiblings(ctx context.Context, p *ledger.Payment) ([]*ledger.Payment, error) {
	if !p.Retry && !mayBeRetried(p) {
		return nil, nil
	}
	others, err := e.attemptsAt(ctx, p, []*ledger.Payment{p})
	return siblingsOf(p, others), err
}

// queryFor asks for every record whenever one of another request could be taken for p's.
func queryFor(p *ledger.Payment, heard evidence) wallet.PaymentQuery {
	query := wallet.PaymentQuery{
		Invoice: p.Invoice, PaymentHash: p.Hash, SentAt: []time.Time{p.StartedAt},
		EveryRecord: p.Cost() == 0 || p.Retry || len(heard.siblings) > 0 || p.ErrorReply != nil || heard.errorReply != nil,
	}
	for _, sibling := range heard.siblings {
		query.SentAt = append(query.SentAt, sibling.StartedAt)
	}
	return query
}

// askPayee returns nil unless the payee says that it was paid: an own wallet in
// its records, and anyone else by LUD-21, with the preimage.
func (e *Engine) askPayee(ctx context.Context, owner *account.Account, p *ledger.Payment) *ledger.Proof {
	if receiver := owner.Wallet(p.Payee.Name); receiver != nil {
		remote, err := e.Wallets.Open(p.AccountID, *receiver)
		if err != nil {
			return nil
		}
		if record, err := remote.FindInvoice(ctx, p.Hash); err == nil && record.State == wallet.Settled {
			return &ledger.Proof{Preimage: record.Preimage}
		}
	}
	if p.Payee.VerifyURL != "" {
		if said, err := e.LNURL.Verify(ctx, p.Payee.VerifyURL); err == nil && said.Settled && bolt11.ProvesPayment(said.Preimage, p.Hash) {
			return &ledger.Proof{Preimage: said.Preimage}
		}
	}
	return nil
}
