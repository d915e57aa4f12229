package web

import (
	"context"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/activity"
)

var activityPage = newPage("activity", "admin-tabs")

func (s *Site) showOwnActivity(ctx context.Context, v *visit) error {
	return s.showActivity(ctx, v, accountPath, v.caller.AccountID)
}

func (s *Site) showAllActivity(ctx context.Context, v *visit) error {
	return s.showActivity(ctx, v, adminPath, strings.TrimSpace(v.query("account")))
}

// showActivity lists one account's entries, or with no account the whole instance's.
func (s *Site) showActivity(ctx context.Context, v *visit, section, accountID string) error {
	f := &form{Values: v.r.URL.Query()}
	filter := activity.Filter{AccountID: accountID, Topic: activity.Topic(f.Get("topic")), Paging: v.paging()}
	if filter.From, filter.Until = f.days(); f.err != nil {
		return f.err
	}
	entries, err := s.Accounts.Activity(ctx, v.caller.Actor, filter)
	if err != nil {
		return err
	}
	return v.show(activityPage, section, "Activity", data{
		"Admin": section == adminPath, "Role": v.caller.Role, "Form": f, "Topics": activity.Topics,
		"Entries": entries.Items, "Older": v.pageAfter(entries.Next),
	})
}
