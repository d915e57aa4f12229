package web

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/oauth"
)

var (
	appsPage = newPage("apps", "app-parts")
	appPage  = newPage("app", "app-parts", "terms")
)

// connectedApp is a connection with what it has used of its limit.
type connectedApp struct {
	connection.Summary
	// Budget is nil for an app that cannot spend.
	Budget *payment.Budget
}

type connectedApps struct {
	Apps []connectedApp
	// Together is the account's own budget.
	Together *payment.Budget
}

// ending is a choice of when a connection ends by itself. Counting from now
// spares the form from knowing its reader's time zone.
type ending struct {
	Value, Label string
	after        time.Duration
}

var endings = []ending{
	{"never", "Never", 0},
	{"hour", "In an hour", time.Hour},
	{"day", "In a day", day},
	{"week", "In 7 days", 7 * day},
	{"month", "In 30 days", 30 * day},
	{"quarter", "In 90 days", 90 * day},
}

func (s *Site) mcpURL() string { return s.Endpoint + oauth.ResourcePath }

func (s *Site) liveApps(ctx context.Context, v *visit) (connectedApps, error) {
	live, err := s.Connections.List(ctx, v.caller.AccountID)
	if err != nil {
		return connectedApps{}, err
	}
	return s.withBudgets(ctx, v, live...)
}

func (s *Site) withBudgets(ctx context.Context, v *visit, summaries ...connection.Summary) (connectedApps, error) {
	var spenders []connection.Connection
	for _, c := range summaries {
		if c.Has(connection.Spend) {
			spenders = append(spenders, c.Connection)
		}
	}
	budgets, err := s.Payments.Budgets(ctx, v.account(), spenders...)
	apps := connectedApps{Together: budgets.Account}
	for _, c := range summaries {
		apps.Apps = append(apps.Apps, connectedApp{Summary: c, Budget: budgets.Connections[c.ID]})
	}
	return apps, err
}

func (s *Site) showApps(ctx context.Context, v *visit) error {
	apps, err := s.liveApps(ctx, v)
	if err != nil {
		return err
	}
	return v.show(appsPage, appsPath, "Connected apps", data{"Apps": apps.Apps, "MCPURL": s.mcpURL(), "Endpoint": s.Endpoint})
}

func (s *Site) showApp(ctx context.Context, v *visit) error {
	c, err := s.Connections.Get(ctx, v.caller.AccountID, v.id())
	if err != nil {
		return err
	}
	apps, err := s.withBudgets(ctx, v, c)
	if err != nil {
		return err
	}
	return v.show(appPage, appsPath, "Manage "+c.ClientName, data{
		"App": apps.Apps[0], "Live": c.Live(s.Now()), "Form": termsForm(c.Terms), "Endings": endings,
		"Wallets": v.caller.Wallets(), "DefaultWalletID": v.account().DefaultWalletID,
	})
}

func (s *Site) manageApp(ctx context.Context, v *visit) error {
	f := v.form()
	if f.readTerms(new(connection.Terms)); f.err != nil {
		return f.err
	}
	chosen := slices.IndexFunc(endings, func(e ending) bool { return e.Value == f.Get("ends") })
	if chosen < 0 && f.Get("ends") != "" {
		return fault.New(fault.InvalidArgument, "Choose from the list when the connection ends.")
	}
	_, err := s.Connections.Manage(ctx, v.caller.Actor, v.id(), func(terms *connection.Terms) {
		// The form does not show removed wallets, which may yet be restored.
		unseen := slices.DeleteFunc(terms.WalletIDs, func(id string) bool { w := v.account().Wallet(id); return w == nil || !w.Removed() })
		f.readTerms(terms)
		terms.WalletIDs = slices.Concat(terms.WalletIDs, unseen)
		if chosen >= 0 {
			terms.ExpiresAt = endings[chosen].from(s.Now())
		}
	})
	return v.doneUnless(err, appsPath, "The changes are saved, and apply from now.")
}

func (e ending) from(now time.Time) time.Time {
	if e.after == 0 {
		return time.Time{}
	}
	return now.Add(e.after).UTC()
}

func (s *Site) revokeApp(ctx context.Context, v *visit) error {
	return v.doneUnless(s.Connections.Revoke(ctx, v.caller.Actor, v.id()), appsPath, "The app’s access was revoked.")
}
