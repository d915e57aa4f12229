package web

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var accountPage = newPage("account")

func (s *Site) showAccount(ctx context.Context, v *visit) error {
	passkeys, err := s.SignIns.Passkeys(ctx, v.caller.AccountID)
	if err != nil {
		return err
	}
	pendingEmail, err := s.Accounts.PendingEmail(ctx, v.caller.AccountID)
	if err != nil {
		return err
	}
	limit := newForm()
	limit.setLimit("daily_limit_sats", v.account().DailyLimitSats)
	return v.show(accountPage, accountPath, "Account", data{
		"User": v.account().Profile(), "Form": limit,
		"Email": v.account().Email, "PendingEmail": pendingEmail, "MailAvailable": s.Accounts.MailAvailable(),
		"Passkeys": passkeys, "PasskeysAvailable": s.SignIns.PasskeysAvailable(),
		"LinkEvent": page.Verbatim(s.SignIns.LinkEvent(v.caller.AccountID)),
	})
}

func (s *Site) setAccountLimit(ctx context.Context, v *visit) error {
	f := v.form()
	sats := f.limit("daily_limit_sats", "The daily limit")
	if f.err != nil {
		return f.err
	}
	return v.doneUnless(s.Accounts.SetDailyLimit(ctx, v.caller.Actor, sats), accountPath, "The limit is saved, and applies from now.")
}

func (s *Site) requestEmail(ctx context.Context, v *visit) error {
	return v.doneUnless(s.Accounts.RequestEmail(ctx, v.caller.Actor, v.field("email")), accountPath, "A code is on its way.")
}

func (s *Site) confirmEmail(ctx context.Context, v *visit) error {
	return v.doneUnless(s.Accounts.ConfirmEmail(ctx, v.caller.Actor, v.field("code")), accountPath, "The address is verified.")
}

func (s *Site) removeEmail(ctx context.Context, v *visit) error {
	return v.doneUnless(s.Accounts.RemoveEmail(ctx, v.caller.Actor), accountPath, "The address was removed.")
}

func (s *Site) addNostrKey(ctx context.Context, v *visit) error {
	return v.doneUnless(s.SignIns.AddNostrKey(ctx, v.caller.Actor, []byte(v.field("nostr"))), accountPath, "The Nostr key was added.")
}

func (s *Site) removeNostrKey(ctx context.Context, v *visit) error {
	return v.doneUnless(s.SignIns.RemoveNostrKey(ctx, v.caller.Actor), accountPath, "The Nostr key was removed.")
}

func (s *Site) issueAPIToken(ctx context.Context, v *visit) error {
	issued, err := s.SignIns.APIToken(ctx, v.caller.Actor, v.field("expires_in"))
	if err != nil {
		return err
	}
	return v.reveal(issued.Token)
}
