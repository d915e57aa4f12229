package web

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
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

func (s *Site) showUsers(ctx context.Context, v *visit) error {
	d := data{"Role": v.caller.Role, "Search": v.query("search")}
	users, err := s.Admin.Users(ctx, v.caller.Actor, v.query("search"), v.paging())
	if fault.Is(err, fault.InvalidArgument) {
		d["Problem"] = fault.From(err).Message
	} else if err != nil {
		return err
	}
	d["Users"], d["Older"] = users.Items, v.pageAfter(users.Next)
	return v.show(usersPage, adminPath, "Users", d)
}

func (s *Site) showUser(ctx context.Context, v *visit) error {
	found, err := s.Admin.Users(ctx, v.caller.Actor, v.id(), store.Paging{})
	if err != nil {
		return err
	}
	if len(found.Items) != 1 {
		return fault.New(fault.NotFound, "There is no such account.")
	}
	user := found.Items[0]
	addresses, err := s.Addresses.ListOf(ctx, v.caller, user.ID)
	if err != nil {
		return err
	}
	return v.show(userPage, adminPath, accountName(user), data{
		"User": user, "Addresses": addresses, "Role": v.caller.Role, "Roles": account.Roles, "IsSelf": user.ID == v.caller.AccountID,
	})
}

func (s *Site) setRole(ctx context.Context, v *visit) error {
	return v.doneUnless(s.Admin.SetRole(ctx, v.caller.Actor, v.id(), account.Role(v.field("role"))), userPath(v.id()), "The role was changed.")
}

func (v *visit) disabling() (disabled bool, outcome string) {
	if v.field("disabled") == "false" {
		return false, " was enabled."
	}
	return true, " was disabled."
}

func (s *Site) setUserDisabled(ctx context.Context, v *visit) error {
	disabled, outcome := v.disabling()
	return v.doneUnless(s.Admin.SetDisabled(ctx, v.caller.Actor, v.id(), disabled), userPath(v.id()), "The account"+outcome)
}

func (s *Site) setAddressDisabled(ctx context.Context, v *visit) error {
	disabled, outcome := v.disabling()
	_, err := s.Addresses.SetDisabled(ctx, v.caller, v.r.PathValue("username"), disabled)
	return v.doneUnless(err, userPath(v.id()), "The address"+outcome)
}

func (s *Site) showInvitations(ctx context.Context, v *visit) error {
	invitations, err := s.Admin.Invitations(ctx, v.caller.Actor, v.paging())
	if err != nil {
		return err
	}
	return v.show(invitationsPage, adminPath, "Invitations", data{
		"Role": v.caller.Role, "Closed": s.SignIns.Closed, "Invitations": invitations.Items, "Older": v.pageAfter(invitations.Next), "Now": s.Now(),
	})
}

func (s *Site) invite(ctx context.Context, v *visit) error {
	link, err := s.Admin.Invite(ctx, v.caller.Actor, v.field("note"))
	if err != nil {
		return err
	}
	return v.reveal(link)
}

func (s *Site) withdrawInvitation(ctx context.Context, v *visit) error {
	return v.doneUnless(s.Admin.WithdrawInvitation(ctx, v.caller.Actor, v.id()), invitationsPath, "The invitation was withdrawn.")
}

func (s *Site) showSettings(_ context.Context, v *visit) error {
	if err := v.caller.RequireRole(account.Admin); err != nil {
		return err
	}
	return v.show(settingsPage, adminPath, "Settings", data{
		"Role": v.caller.Role, "Settings": v.caller.Settings, "Endpoint": s.Endpoint, "Closed": s.SignIns.Closed,
		"Mail": s.Accounts.MailAvailable(), "Passkeys": s.SignIns.PasskeysAvailable(),
	})
}

func (s *Site) changeSettings(ctx context.Context, v *visit) error {
	err := s.Settings.Change(ctx, v.caller.Actor, new(v.field("maintenance") != ""), new(v.field("notice")))
	return v.doneUnless(err, settingsPath, "The settings are saved.")
}
