package account_test

import (
	"context"
	"regexp"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
)

type outbox struct{ last mail.Message }

func (o *outbox) Send(_ context.Context, m mail.Message) error {
	o.last = m
	return nil
}

func (o *outbox) code() string { return regexp.MustCompile(`\d{6}`).FindString(o.last.Text) }

func TestMailAddressIsSetOnlyByItsCurrentCode(t *testing.T) {
	w, ctx, sent := identitytest.NewParallel(t), t.Context(), &outbox{}
	owner := w.NewPerson(account.User).Actor
	w.Refused(w.Accounts.RequestEmail(ctx, owner, "a@example.com"), fault.Conflict, "cannot send mail")
	w.Accounts.Mail = sent
	for _, bad := range []string{"", "nobody", "a@example.com, b@example.com", "a@example.com\r\nBcc: b@example.com", `"a b"@example.com`} {
		w.Refused(w.Accounts.RequestEmail(ctx, owner, bad), fault.InvalidArgument, "not a mail address")
	}

	w.Must(w.Accounts.RequestEmail(ctx, owner, " Owner <Owner@Example.COM>\n"))
	if pending, _ := w.Accounts.PendingEmail(ctx, owner.AccountID); pending != "Owner@example.com" || sent.last.To != pending || w.Account(owner.AccountID).Value.Email != "" {
		t.Fatalf("pending is %q, and the mail went to %q", pending, sent.last.To)
	}
	w.Refused(w.Accounts.ConfirmEmail(ctx, owner, "x"), fault.InvalidArgument, "Tries left: 4")
	w.Must(w.Accounts.ConfirmEmail(ctx, owner, "\u200b"+sent.code()[:3]+" "+sent.code()[3:]+"\r\n"))

	for _, invalidate := range []func(){
		func() { w.Advance(15 * time.Minute) },
		func() { w.Must(w.SignIns.SignOutEverywhere(ctx, owner)) },
		func() {
			identitytest.Concurrently(5, func(int) error { return w.Accounts.ConfirmEmail(ctx, owner, "x") })
		},
	} {
		w.Must(w.Accounts.RequestEmail(ctx, owner, "other@example.com"))
		invalidate()
		w.Refused(w.Accounts.ConfirmEmail(ctx, owner, sent.code()), fault.Conflict, "Ask for a new one")
	}
	if email := w.Account(owner.AccountID).Value.Email; email != "Owner@example.com" {
		t.Fatalf("the address is %q", email)
	}
}

func TestMailIsLimitedByAccountAndByAddress(t *testing.T) {
	w := identitytest.NewParallel(t)
	w.Accounts.Mail = &outbox{}
	owner := w.NewPerson(account.User).Actor
	for range 5 {
		w.Must(w.Accounts.RequestEmail(t.Context(), owner, "a@example.com"))
	}
	w.Refused(w.Accounts.RequestEmail(t.Context(), owner, "b@example.com"), fault.RateLimited, "")
	w.Refused(w.Accounts.RequestEmail(t.Context(), w.NewPerson(account.User).Actor, "A@example.com"), fault.RateLimited, "")
}
