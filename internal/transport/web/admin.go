package web

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/address"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

const (
	invitationsPath = "/admin/invitations"
	settingsPath    = "/admin/settings"
)

var (
	usersPage       = newPage("admin-users", "admin-tabs")
	userPage        = newPage("admin-user")
	invitationsPage = newPage("admin-invitations", "admin-tabs")
	settingsPage    = newPage("admin-settings", "admin-tabs")
)

func userPath(id string) string { return "/admin/users/" + id }

type usersView struct {
	Role            account.Role
	Search, Problem string
	Users           []account.Profile
	Older           page.Verbatim
}

func (s *Site) showUsers(ctx context.Context, req *request) error {
	view := usersView{Role: req.caller.Role, Search: req.query("search")}
	users, err := s.Admin.Users(ctx, req.caller.Actor, req.query("search"), req.paging())
	if fault.Is(err, fault.InvalidArgument) {
		view.Problem = fault.From(err).ForPerson()
	} else if err != nil {
		return err
	}
	view.Users, view.Older = users.Items, req.pageAfter(users.Next)
	return req.show(usersPage, adminPath, "Users", view)
}

type userView struct {
	User      account.Profile
	Addresses []address.Address
	Role      account.Role
	Roles     []account.Role
	IsSelf    bool
}

func (s *Site) showUser(ctx context.Context, req *request) error {
	found, err := s.Admin.Users(ctx, req.caller.Actor, req.id(), store.Paging{})
	if err != nil {
		return err
	}
	if len(found.Items) != 1 {
		return fault.New(fault.NotFound, "There is no such account.")
	}
	user := found.Items[0]
	addresses, err := s.Addresses.ListOf(ctx, req.caller, user.ID)
	if err != nil {
		return err
	}
	return req.show(userPage, adminPath, accountName(user), userView{
		User: user, Addresses: addresses, Role: req.caller.Role, Roles: account.Roles, IsSelf: user.ID == req.caller.AccountID,
	})
}

func (s *Site) setRole(ctx context.Context, req *request) error {
	return req.finish(s.Admin.SetRole(ctx, req.caller.Actor, req.id(), account.Role(req.field("role"))), userPath(req.id()), "The role was changed.")
}

func (req *request) readDisabled() (disabled bool, outcome string) {
	if req.field("disabled") == "false" {
		return false, " was enabled."
	}
	return true, " was disabled."
}

func (s *Site) setUserDisabled(ctx context.Context, req *request) error {
	disabled, outcome := req.readDisabled()
	return req.finish(s.Admin.SetDisabled(ctx, req.caller.Actor, req.id(), disabled), userPath(req.id()), "The account"+outcome)
}

func (s *Site) setAddressDisabled(ctx context.Context, req *request) error {
	disabled, outcome := req.readDisabled()
	_, err := s.Addresses.SetDisabled(ctx, req.caller, req.r.PathValue("username"), disabled)
	return req.finish(err, userPath(req.id()), "The address"+outcome)
}

type invitationsView struct {
	Role        account.Role
	Closed      bool
	Invitations []signin.Invitation
	Older       page.Verbatim
	Now         time.Time
}

func (s *Site) showInvitations(ctx context.Context, req *request) error {
	invitations, err := s.Admin.Invitations(ctx, req.caller.Actor, req.paging())
	if err != nil {
		return err
	}
	return req.show(invitationsPage, adminPath, "Invitations", invitationsView{
		Role: req.caller.Role, Closed: s.Settings.Registration.ClosedUnder(req.caller.Settings), Invitations: invitations.Items, Older: req.pageAfter(invitations.Next), Now: s.Now(),
	})
}

func (s *Site) invite(ctx context.Context, req *request) error {
	link, err := s.Admin.Invite(ctx, req.caller.Actor, req.field("note"))
	if err != nil {
		return err
	}
	return req.reveal(link)
}

func (s *Site) withdrawInvitation(ctx context.Context, req *request) error {
	return req.finish(s.Admin.WithdrawInvitation(ctx, req.caller.Actor, req.id()), invitationsPath, "The invitation was withdrawn.")
}

type settingsView struct {
	Role                   account.Role
	Settings               settings.Settings
	Endpoint               string
	Closed, Mail, Passkeys bool
	RegistrationFixed      bool
}

func (s *Site) showSettings(_ context.Context, req *request) error {
	if err := req.caller.RequireRole(account.Admin); err != nil {
		return err
	}
	return req.show(settingsPage, adminPath, "Settings", settingsView{
		Role: req.caller.Role, Settings: req.caller.Settings, Endpoint: s.Endpoint,
		Closed: s.Settings.Registration.ClosedUnder(req.caller.Settings), RegistrationFixed: s.Settings.Registration.Fixed,
		Mail: s.Accounts.MailAvailable(), Passkeys: s.SignIns.PasskeysAvailable(),
	})
}

func (s *Site) changeSettings(ctx context.Context, req *request) error {
	err := s.Settings.Change(ctx, req.caller.Actor, settings.Changes{Maintenance: new(req.field("maintenance") != ""), Notice: new(req.field("notice"))})
	return req.finish(err, settingsPath, "The settings are saved.")
}

func (s *Site) changeRegistration(ctx context.Context, req *request) error {
	state := req.field("registration")
	return req.finish(s.Settings.Change(ctx, req.caller.Actor, settings.Changes{Registration: &state}), settingsPath, "Registration is "+state+".")
}
