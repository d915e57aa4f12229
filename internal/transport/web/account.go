package web

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var accountPage = newPage("account", "terms")

type accountView struct {
	User                account.Profile
	Demo                bool
	Form                *form
	Limits              policy.Limits
	Email, PendingEmail string
	MailAvailable       bool
	Passkeys            []signin.Passkey
	PasskeysAvailable   bool
	LinkEvent           page.Verbatim
	Currency            string
	Currencies          []string
}

func (s *Site) showAccount(ctx context.Context, req *request) error {
	passkeys, err := s.SignIns.Passkeys(ctx, req.caller.AccountID)
	if err != nil {
		return err
	}
	pendingEmail, err := s.Accounts.PendingEmail(ctx, req.caller.AccountID)
	if err != nil {
		return err
	}
	limit := newForm()
	limit.setLimits(req.account().Limits())
	return req.show(accountPage, accountPath, "Account", accountView{
		User: req.account().Profile(), Demo: req.account().Demo, Form: limit, Limits: req.account().Limits(), Currency: req.account().Currency, Currencies: price.Currencies(),
		Email: req.account().Email, PendingEmail: pendingEmail, MailAvailable: s.Accounts.MailAvailable(),
		Passkeys: passkeys, PasskeysAvailable: s.SignIns.PasskeysAvailable(),
		LinkEvent: page.Verbatim(s.SignIns.LinkEvent(req.caller.AccountID)),
	})
}

func (s *Site) setName(ctx context.Context, req *request) error {
	return req.finish(s.Accounts.SetName(ctx, req.caller.Actor, req.field("account_name")), accountPath, "Your name is saved.")
}

func (s *Site) setAccountLimit(ctx context.Context, req *request) error {
	f := req.form()
	limits := f.readLimits()
	if f.err != nil {
		return f.err
	}
	_, err := s.Accounts.ChangeLimits(ctx, req.caller.Actor, func(l *policy.Limits) { *l = limits })
	return req.finish(err, accountPath, "The limits are saved, and apply from now.")
}

func (s *Site) requestEmail(ctx context.Context, req *request) error {
	return req.finish(s.Accounts.RequestEmail(ctx, req.caller.Actor, req.field("email")), accountPath, "A code is on its way.")
}

func (s *Site) confirmEmail(ctx context.Context, req *request) error {
	return req.finish(s.Accounts.ConfirmEmail(ctx, req.caller.Actor, req.field("code")), accountPath, "The address is verified.")
}

func (s *Site) removeEmail(ctx context.Context, req *request) error {
	return req.finish(s.Accounts.RemoveEmail(ctx, req.caller.Actor), accountPath, "The address was removed.")
}

func (s *Site) addNostrKey(ctx context.Context, req *request) error {
	return req.finish(s.SignIns.AddNostrKey(ctx, req.caller.Actor, []byte(req.field("nostr"))), accountPath, "The Nostr key was added.")
}

func (s *Site) removeNostrKey(ctx context.Context, req *request) error {
	return req.finish(s.SignIns.RemoveNostrKey(ctx, req.caller.Actor), accountPath, "The Nostr key was removed.")
}

func (s *Site) issueAPIToken(ctx context.Context, req *request) error {
	issued, err := s.SignIns.APIToken(ctx, req.caller.Actor, req.field("expires_in"))
	if err != nil {
		return err
	}
	return req.reveal(issued.Token)
}
