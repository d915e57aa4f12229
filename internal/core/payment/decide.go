package payment

import (
	"cmp"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	// maxUnresolved bounds the payments that an app can have open at once.
	maxUnresolved = 16
	// maxFailedPerDay bounds the records that an app can store without spending.
	maxFailedPerDay = 1000
)

// facts are all that a decision rests on.
type facts struct {
	now     time.Time
	payer   *access.Caller
	draft   *ledger.Payment
	invoice *bolt11.Invoice
	// app and allowance leave out the draft itself.
	app       ledger.Usage
	allowance ledger.Allowance
	related   []ledger.Related
	// crowded means that too many similar payments are open to keep track of another.
	crowded bool
	// failed are the earlier attempts and the twins that are FAILED but were sent.
	failed []*ledger.Payment
	checks checks
	// payeeSaysPaid and repeated are as in admission.
	payeeSaysPaid map[string]bool
	repeated      []string
	// waitsFor is as in Order.
	waitsFor *ledger.Payment
}

// decision is how a payment that breaks no rule goes ahead.
type decision struct {
	wallet        account.Wallet
	needsApproval bool
	// approvalBecause is set if an earlier payment to the payee is why.
	approvalBecause ledger.Bearing
	// sendingTwin must finish first.
	sendingTwin *ledger.Related
	// grant is set if the payment fits only with a one-time grant.
	grant *ledger.GrantUse
}

// decide applies every rule to the draft, as the books were last read.
func (a *admission) decide(failed []*ledger.Payment) (refusal error) {
	now := a.engine.now()
	f := facts{
		now: now, payer: &a.payer, draft: &a.draft, invoice: a.request.Invoice,
		app: a.books.App(now, a.payer.Connection.Value.AppIDs()...), allowance: a.allowance(),
		related: a.books.Related(now), crowded: a.books.Crowded(now), failed: failed, checks: a.checks,
		payeeSaysPaid: a.payeeSaysPaid, repeated: a.repeated,
	}
	f.repeated = slices.Concat(f.repeated, f.repeatedByNamedFailure())
	if o := a.request.Order; o != nil {
		f.waitsFor = o.waitsFor
	}
	if a.approving {
		if a.draft.Lapsed(now) {
			return errLapsed
		}
		if a.joined && (a.draft.Order != "" || a.draft.Payee.Name != "") {
			return errJoined
		}
		f.app.Unresolved--
	} else if a.keyDigest != a.payer.Connection.Value.KeyDigest {
		return fault.New(fault.Forbidden, "The owner has replaced this agent key. Nothing was sent.")
	}
	if a.decision, refusal = decide(f); refusal == nil {
		a.draft.WalletID = a.decision.wallet.ID // A change of default must not move a signed request.
	}
	return refusal
}

// decide reads nothing but the facts, so a commit that checks their versions is
// as good as deciding at that moment, and a dry run cannot disagree with the real call.
func decide(f facts) (decision, error) {
	if err := checkPayer(f.payer, f.now); err != nil {
		return decision{}, err
	}
	wallet, err := f.payer.Wallet(f.draft.WalletID)
	if err != nil {
		return decision{}, err
	}
	// A retry or an approval brings an invoice that was made under earlier terms.
	if f.draft.Payee.OwnWallet() {
		if _, err := receiverOf(f.payer, wallet.ID, f.draft.Payee.Name); err != nil {
			return decision{}, err
		}
	}
	price := PriceOf(f.invoice, f.draft.Amount)
	// Duplicates come first, since the other refusals suggest paying another way.
	if err := cmp.Or(f.checkFailed(wallet.ID), f.checkPayeesWord(), f.checkTwins(), f.checkOtherKeys(), checkPayable(wallet, f.invoice, f.now),
		f.checkPolicies(wallet, price), f.checkCounts(), f.checkBudgets()); err != nil {
		return decision{}, err
	}

	d := decision{wallet: wallet, sendingTwin: f.find(ledger.Sending, anyApp), grant: f.allowance.Draw(f.draft.Amount.Plus(f.draft.Reserve))}
	if cause := cmp.Or(f.find(ledger.Denial, ownApp), f.find(ledger.CostlyFee, anyApp)); cause != nil {
		d.approvalBecause = cause.Bearing
	}
	d.needsApproval = d.approvalBecause != "" || f.payer.Connection.Value.Rules.NeedsApproval(price) || wallet.Rules.NeedsApproval(price)
	return d, nil
}

// appScope says whose payments count.
type appScope bool

const (
	anyApp appScope = false
	ownApp appScope = true
)

// find returns the newest related payment with that bearing, or nil.
func (f facts) find(bearing ledger.Bearing, scope appScope) *ledger.Related {
	i := slices.IndexFunc(f.related, func(r ledger.Related) bool {
		return r.Bearing == bearing && (scope == anyApp || isCallersApp(f.payer, r.AppID))
	})
	if i < 0 {
		return nil
	}
	return &f.related[i]
}

// checkPayer repeats what authentication checked, for records read since.
func checkPayer(payer *access.Caller, now time.Time) error {
	switch conn := &payer.Connection.Value; {
	case payer.Account.Value.Disabled:
		return fault.New(fault.Forbidden, "This account is disabled. Nothing was sent.")
	case !conn.Live(now):
		return fault.New(fault.Forbidden, "The app's connection was revoked or has ended. Nothing was sent.")
	case !conn.Has(connection.Spend):
		return fault.New(fault.ScopeRequired, "Only an app that the owner gave the spend permission can pay. Nothing was sent.")
	default:
		return nil
	}
}

func checkPayable(wallet account.Wallet, invoice *bolt11.Invoice, now time.Time) error {
	switch {
	case !wallet.CanSend:
		return fault.New(fault.WalletCannotSend, "This wallet is receive-only: its connection does not allow paying.")
	case string(invoice.Network) != wallet.Network:
		return fault.New(fault.WrongNetwork, "The invoice is for %s, and the wallet is on %s.", invoice.Network, wallet.Network)
	case !now.Before(invoice.ExpiresAt()):
		return fault.New(fault.InvoiceExpired, "The invoice expired at %s. Ask the payee for a new one.", invoice.ExpiresAt().UTC().Format(time.RFC3339))
	default:
		return nil
	}
}

func (f facts) checkPolicies(wallet account.Wallet, price msat.Amount) error {
	if f.payer.Account.Value.Paused {
		return policy.Denied("paused", "The owner has paused all spending by agents.")
	}
	to := f.draft.Payee
	asked := policy.Payment{Amount: price, Payee: []string{to.NodeKey}, StartedLastHour: f.app.StartedLastHour}
	if !to.Remembered {
		asked.Payee = append(asked.Payee, to.Name, to.Domain)
	}
	return cmp.Or(f.payer.Connection.Value.Rules.Permit(asked, "connection"), wallet.Rules.Permit(asked, "wallet"))
}

func (f facts) checkCounts() error {
	switch {
	case f.app.Unresolved >= maxUnresolved:
		return fault.New(fault.RateLimited,
			"This connection has %d payments unresolved, the most it may. Nothing was sent. wallet_list_payments checks them.",
			f.app.Unresolved).After(5 * time.Second)
	case f.app.Failed >= maxFailedPerDay:
		return fault.New(fault.RateLimited,
			"%d payments of this connection have failed in 24 hours, the most that may. Nothing was sent. Tell the owner.",
			f.app.Failed).After(15 * time.Minute)
	case f.crowded:
		return fault.New(fault.RateLimited,
			"Too many of this account's payments of this amount are unresolved, or were just refused by a relay. Nothing was sent. Tell the owner.").After(ledger.RepeatWindow)
	// A relay that holds back what it says it refused could otherwise deliver many times the limit.
	case f.allowance.RefusedExceeds():
		return fault.New(fault.WalletUnavailable,
			"A relay has refused payments that it could still deliver, and they would pass the limit. Nothing was sent. "+
				"They count until their wallet confirms that it has none, which takes a few minutes, or for a day if it is silent.").After(ledger.RequestLifetime)
	default:
		return nil
	}
}
