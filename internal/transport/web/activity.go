package web

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var activityPage = newPage("activity", "admin-tabs")

type activityView struct {
	Admin   bool
	Role    account.Role
	Form    *filterForm
	Topics  []activity.Topic
	Entries []activityRow
	Older   page.Verbatim
	// Problem says why no entries are shown. Matches are the accounts to choose from, if that is why.
	Problem string
	Matches []account.Profile
}

type activityRow struct {
	activity.Entry
	// Sentence says "You" of the reader.
	Sentence string
	// Account, and By if another account acted, are set on the instance's page.
	Account, By account.Profile
}

func (s *Site) showOwnActivity(ctx context.Context, req *request) error {
	return s.showActivity(ctx, req, activityView{}, req.caller.AccountID)
}

func (s *Site) showInstanceActivity(ctx context.Context, req *request) error {
	view, search := activityView{Admin: true}, strings.TrimSpace(req.query("account"))
	if search == "" {
		return s.showActivity(ctx, req, view, "")
	}
	switch found, err := s.Admin.Users(ctx, req.caller.Actor, search, store.Paging{}); {
	case fault.Is(err, fault.InvalidArgument):
		view.Problem = fault.From(err).ForPerson()
	case err != nil:
		return err
	case len(found.Items) == 1:
		return s.showActivity(ctx, req, view, found.Items[0].ID)
	case len(found.Items) == 0:
		view.Problem = "No account matches."
	default:
		view.Problem, view.Matches = "Several accounts match. Choose one.", found.Items
	}
	return s.showActivity(ctx, req, view, "")
}

// showActivity lists one account's entries, or with no account the whole instance's.
func (s *Site) showActivity(ctx context.Context, req *request, view activityView, accountID string) error {
	f := req.filterForm()
	filter := activity.Filter{AccountID: accountID, Topic: activity.Topic(f.Get("topic")), From: f.From, Until: f.Until, Paging: req.paging()}
	if filter.Topic != "" && !slices.Contains(activity.Topics, filter.Topic) {
		f.reject("Choose from the list what the entries are about.")
	}
	view.Role, view.Form, view.Topics = req.caller.Role, f, activity.Topics
	if view.Problem == "" && f.err == nil {
		entries, err := s.Accounts.Activity(ctx, req.caller.Actor, filter)
		if err := f.absorb(err); err != nil {
			return err
		}
		view.Entries, view.Older = req.activityRows(entries.Items), req.pageAfter(entries.Next)
	}
	if !view.Admin {
		return req.show(activityPage, accountPath, "Activity", view)
	}
	if err := s.nameAccounts(ctx, req, view.Entries); err != nil {
		return err
	}
	return req.show(activityPage, adminPath, "Activity", view)
}

// A whole key would take three lines of a phone. The payment's page has it.
var nodeKeyInSentence = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`the node [0-9a-f]{66}`) })

func (req *request) activityRows(entries []activity.Entry) []activityRow {
	rows := make([]activityRow, len(entries))
	for i, e := range entries {
		rows[i] = activityRow{Entry: e, Sentence: e.Summary}
		if e.Actor.IsPerson() && e.Actor.ID == req.caller.AccountID && e.Predicate() != "" {
			rows[i].Sentence = "You " + e.Predicate()
		}
		rows[i].Sentence = nodeKeyInSentence().ReplaceAllStringFunc(rows[i].Sentence, func(words string) string {
			return "the node " + page.Short(strings.TrimPrefix(words, "the node "))
		})
	}
	return rows
}

// nameAccounts gives rows the present names of their accounts.
func (s *Site) nameAccounts(ctx context.Context, req *request, rows []activityRow) error {
	var accountIDs []string
	for _, row := range rows {
		accountIDs = append(accountIDs, row.AccountID, cmp.Or(row.ActorID, row.AccountID))
	}
	profiles, err := s.Admin.Profiles(ctx, req.caller.Actor, accountIDs)
	for i, row := range rows {
		rows[i].Account, rows[i].By = cmp.Or(profiles[row.AccountID], account.Profile{ID: row.AccountID}), profiles[row.ActorID]
	}
	return err
}
