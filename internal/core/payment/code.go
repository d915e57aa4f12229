package payment

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/price"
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

// addFirstCode gives a new approval a code, if one can be mailed. A code from an earlier try is kept.
func (e *Engine) addFirstCode(ctx context.Context, owner *account.Account, id string, approval *ledger.Approval, code *string) {
	if *code == "" && e.mailsCodes(owner) && e.Limiter.Take(ctx, "approval-mail#"+owner.ID, 1, unaskedMailLimit) == nil {
		*code = token.NewCode()
	}
	if *code != "" {
		approval.CodeMAC = e.Keys.MAC(codePurpose, owner.ID, id, *code)
	}
}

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
	return e.resendCode(ctx, &caller.Account.Value, p.ID, func(mac []byte) error {
		return e.updateApproval(ctx, &caller.Account.Value, p, func(books *ledger.Books) []store.Change {
			books.Payment.Value.Approval.CodeMAC = mac
			return []store.Change{books.Payment.Put()}
		})
	}, func(code string) error { return e.mailCode(ctx, &caller.Account.Value, p, code) })
}

// resendCode makes a new code for the payment or request with that ID, saves its hash, and sends it.
func (e *Engine) resendCode(ctx context.Context, owner *account.Account, id string, save func(mac []byte) error, send func(code string) error) error {
	if !e.mailsCodes(owner) {
		return fault.New(fault.Conflict, "There is no verified mail address to send a code to. Approve with a passkey or a Nostr key.")
	}
	if err := e.Limiter.Take(ctx, "approval-resend#"+owner.ID, 1, askedMailLimit); err != nil {
		return err
	}
	code := token.NewCode()
	if err := save(e.Keys.MAC(codePurpose, owner.ID, id, code)); err != nil {
		return err
	}
	if err := send(code); err != nil {
		return fault.New(fault.UpstreamFailed, "The mail server did not take the message. Try again shortly.").Because(err)
	}
	return nil
}

// mailCode keeps others' words out of the subject, quotes them in the text, and
// leaves out the description, which could pose as a message from Satchel.
func (e *Engine) mailCode(ctx context.Context, owner *account.Account, p *ledger.Payment, code string) error {
	amount := price.Beside(p.Amount.SatsUp(), p.Ordered.OrNil(), p.Value.OrNil())
	var words string
	if p.Memo != "" {
		words += fmt.Sprintf("The agent's own words, unchecked: %q\n", p.Memo)
	}
	if p.Comment != "" {
		words += fmt.Sprintf("Its comment to the payee: %q\n", p.Comment)
	}
	text := fmt.Sprintf(`An app asks to pay %s from your wallet, with %d more reserved for fees.

Code: %s

App:   %q
Payee: %q
%s
Check the payment and enter the code, before %s, at:
%s

Enter it only on that page. Never give it to an agent or type it in a chat.
If you do nothing, nothing is paid.
`, amount, p.Reserve.SatsUp(), code, p.AppName, p.Payee.ShownTo(owner), words, p.Approval.ExpiresAt.Format("15:04 MST"), e.ApprovalURL(p.ID))
	return e.mailOwner(ctx, owner, "Approve a payment of "+amount, text)
}

func (e *Engine) mailOwner(ctx context.Context, owner *account.Account, subject, text string) error {
	ctx, cancel := withTimeReserve(ctx, 0, mailTime)
	defer cancel()
	return e.Mail.Send(ctx, mail.Message{To: owner.Email, Subject: subject, Text: redact.Text(text)})
}

func cleanCode(typed string) (string, error) {
	code, wellFormed := token.CleanCode(typed)
	if !wellFormed {
		return "", fault.New(fault.InvalidArgument, "The code is six digits, from the mail that has this page's link.")
	}
	return code, nil
}

// tryCode counts a wrong code in the approval, which the caller must commit.
func (e *Engine) tryCode(approval *ledger.Approval, accountID, id, code string) (right bool, triesLeft int) {
	if right = e.Keys.VerifyMAC(approval.CodeMAC, codePurpose, accountID, id, code); !right {
		approval.WrongCodes++
	}
	return right, maxWrongCodes - approval.WrongCodes
}

// checkCode commits every try, right or wrong, before saying which it was, so
// neither racing nor a failing store gives a free guess.
func (e *Engine) checkCode(ctx context.Context, owner *account.Account, p *ledger.Payment, typed string) error {
	code, err := cleanCode(typed)
	if err != nil {
		return err
	}

	ctx, cancel := withoutHangUp(ctx)
	defer cancel()
	right, triesLeft := false, 0
	err = e.updateApproval(ctx, owner, p, func(books *ledger.Books) []store.Change {
		stored := &books.Payment.Value
		if right, triesLeft = e.tryCode(stored.Approval, p.AccountID, p.ID, code); triesLeft > 0 {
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
