package web

import (
	"context"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var activityPage = newPage("activity", "admin-tabs")

func (s *Site) showOwnActivity(ctx context.Context, req *request) error {
	return s.showActivity(ctx, req, accountPath, req.caller.AccountID)
}

func (s *Site) showInstanceActivity(ctx context.Context, req *request) error {
	return s.showActivity(ctx, req, adminPath, strings.TrimSpace(req.query("account")))
}

type activityView struct {
	Admin   bool
	Role    account.Role
	Form    *form
	Topics  []activity.Topic
	Entries []activity.Entry
	Older   page.Verbatim
}

// showActivity lists one account's entries, or with no account the whole instance's.
func (s *Site) showActivity(ctx context.Context, req *request, section, accountID string) error {
	f := &form{Values: req.r.URL.Query()}
	filter := activity.Filter{AccountID: accountID, Topic: activity.Topic(f.Get("topic")), Paging: req.paging()}
	if filter.From, filter.Until = f.days(); f.err != nil {
		return f.err
	}
	entries, err := s.Accounts.Activity(ctx, req.caller.Actor, filter)
	if err != nil {
		return err
	}
	return req.show(activityPage, section, "Activity", activityView{
		Admin: section == adminPath, Role: req.caller.Role, Form: f, Topics: activity.Topics,
		Entries: entries.Items, Older: req.pageAfter(entries.Next),
	})
}
