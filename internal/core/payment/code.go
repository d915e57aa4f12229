package payment

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	codePurpose = "approval code"
	// maxWrongCodes is for the payment, however many codes are mailed.
	maxWrongCodes = 5
	mailTime      = 5 * time.Second
)

// The owner's requests have their own allowance, which no agent can use up.
var (
	unaskedMailLimit = ratelimit.Limit{Count: 10, Per: time.Hour}
	askedMailLimit   = ratelimit.Limit{Count: 30, Per: time.Hour}
)

func (e *Engine) mailsCodes(owner *account.Account) bool { return e.Mail != nil && owner.Email != "" }

// mailFirstCode tells the owner of a new approval. If that fails, the page can
// send another code.
func (e *Engine) mailFirstCode(ctx context.Context, owner *account.Account, p *ledger.Payment, code string) {
	if code == "" {
		return
	}
	if err := e.mailCode(ctx, owner, p, code); err != nil {
		e.Log.WarnContext(ctx, "approval code was not mailed", "paymentId", p.ID, "error", err)
	}
}

// SendCode mails a new code for a waiting payment, in place of any before it.
func (e *Engine) SendCode(ctx context.Context, caller *access.Caller, paymentID string) error {
	p, err := e.loadForOwner(ctx, caller, paymentID)
	if err != nil {
		return err
	}
	if !e.mailsCodes(&caller.Account.Value) {
		return fault.New(fault.Conflict, "There is no verified mail address to send a code to. Approve with a passkey or a Nostr key.")
	}
	if err := e.Limiter.Take(ctx, "approval-resend#"+p.AccountID, 1, askedMailLimit); err != nil {
		return err
	}
	code := token.NewCode()
	err = e.updateApproval(ctx, p, func(books *ledger.Books) []store.Change {
		books.Payment.Value.Approval.CodeMAC = e.Keys.MAC(codePurpose, p.AccountID, p.ID, code)
		return []store.Change{books.Payment.Put()}
	})
	if err != nil {
		return err
	}
	if err := e.mailCode(ctx, &caller.Account.Value, p, code); err != nil {
		return fault.New(fault.UpstreamFailed, "The mail server did not take the message. Try again shortly.").Because(err)
	}
	return nil
}

// mailCode keeps others' words out of the subject, quotes them in the text, and
// leaves out the description, which could pose as a message from Satchel.
func (e *Engine) mailCode(ctx context.Context, owner *account.Account, p *ledger.Payment, code string) error {
	ctx, cancel := withTimeReserve(ctx, 0, mailTime)
	defer cancel()
	text := fmt.Sprintf(`An app asks to pay %d sats from your wallet, with %d more reserved for fees.

Code: %s

App:   %q
Payee: %q

Check the payment and enter the code, before %s, at:
%s

Enter it only on that page. Never give it to an agent or type it in a chat.
If you do nothing, nothing is paid.
`, p.Amount.SatsUp(), p.Reserve.SatsUp(), code, p.AppName, p.Payee, p.Approval.ExpiresAt.Format("15:04 MST"), e.ApprovalURL(p.ID))
	subject := fmt.Sprintf("Approve a payment of %d sats", p.Amount.SatsUp())
	return e.Mail.Send(ctx, mail.Message{To: owner.Email, Subject: subject, Text: redact.Text(text)})
}

// checkCode commits every try, right or wrong, before saying which it was, so
// neither racing nor a failing store gives a free guess.
func (e *Engine) checkCode(ctx context.Context, p *ledger.Payment, typed string) error {
	code, wellFormed := token.CleanCode(typed)
	if !wellFormed {
		return fault.New(fault.InvalidArgument, "The code is six digits, from the mail about this payment.")
	}

	ctx, cancel := withoutHangUp(ctx)
	defer cancel()
	right, triesLeft := false, 0
	err := e.updateApproval(ctx, p, func(books *ledger.Books) []store.Change {
		stored := &books.Payment.Value
		if right = e.Keys.VerifyMAC(stored.Approval.CodeMAC, codePurpose, p.AccountID, p.ID, code); !right {
			stored.Approval.WrongCodes++
		}
		if triesLeft = maxWrongCodes - stored.Approval.WrongCodes; triesLeft > 0 {
			return []store.Change{books.Payment.Put()}
		}
		locked := ledger.Finding{Basis: ledger.NeverSent, Code: fault.PaymentFailed, Reason: "Its approval code was wrong five times"}
		return books.Move(stored.After(locked, e.now(), e.ReconcileEvery), e.now())
	})
	switch {
	case err != nil || right:
		return err
	case triesLeft > 0:
		return fault.New(fault.Forbidden, "That is not the code for this payment. Tries left: %d.", triesLeft)
	default:
		return fault.New(fault.Forbidden, "That was the last try, so the payment is cancelled. Nothing was sent.")
	}
}
