package web

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/transport/oauth"
)

var (
	appsPage = newPage("apps", "app-parts")
	appPage  = newPage("app", "app-parts", "key-parts", "terms")
)

// connectedApp is a connection with what it has used of its limit.
type connectedApp struct {
	connection.Summary
	// Label tells it from other apps of the same name.
	Label string
	// Wallets are those that it was given, less any that were removed.
	Wallets []account.Wallet
	// Budget is nil for an app that cannot spend.
	Budget *ledger.Budget
}

type connectedApps struct {
	Apps          []connectedApp
	AccountBudget *ledger.Budget
	// Others are the account's apps that are not in Apps.
	Others []*connection.App
}

func (s *Site) mcpURL() string { return s.Endpoint + oauth.ResourcePath }

func (s *Site) liveApps(ctx context.Context, req *request) (connectedApps, error) {
	live, err := s.Connections.List(ctx, req.caller.AccountID)
	if err != nil {
		return connectedApps{}, err
	}
	return s.withBudgets(ctx, req, live...)
}

func (s *Site) withBudgets(ctx context.Context, req *request, summaries ...connection.Summary) (connectedApps, error) {
	var spenders []connection.Connection
	for _, c := range summaries {
		if c.Has(connection.Spend) {
			spenders = append(spenders, c.Connection)
		}
	}
	known, err := connection.LoadApps(ctx, s.Connections.Store, req.caller.AccountID)
	if err != nil {
		return connectedApps{}, err
	}
	budgets, err := s.Payments.Budgets(ctx, req.account(), spenders...)
	apps := connectedApps{AccountBudget: budgets.Account, Others: known.All}
	for _, c := range summaries {
		apps.Apps = append(apps.Apps, connectedApp{
			Summary: c, Label: known.Name(c.ID, c.Name()), Budget: budgets.Connections[c.ID],
			Wallets: slices.DeleteFunc(req.caller.Wallets(), func(w account.Wallet) bool { return !c.MayUse(w.ID) }),
		})
		apps.Others = slices.DeleteFunc(apps.Others, func(app *connection.App) bool { return app.ID == c.ID })
	}
	return apps, err
}

type appsView struct {
	Apps             []connectedApp
	Ended            []*connection.App
	MCPURL, Endpoint string
}

func (s *Site) showApps(ctx context.Context, req *request) error {
	apps, err := s.liveApps(ctx, req)
	if err != nil {
		return err
	}
	return req.show(appsPage, appsPath, "Connected apps", appsView{Apps: apps.Apps, Ended: apps.Others, MCPURL: s.mcpURL(), Endpoint: s.Endpoint})
}

type appView struct {
	App              *connectedApp
	Live             bool
	Terms            termsView
	Endpoint, MCPURL string
}

func (s *Site) showApp(ctx context.Context, req *request) error {
	c, err := s.Connections.Get(ctx, req.caller.AccountID, req.id())
	if err != nil {
		return err
	}
	apps, err := s.withBudgets(ctx, req, c)
	if err != nil {
		return err
	}
	return req.show(appPage, appsPath, "Manage "+c.Name(), appView{
		App: &apps.Apps[0], Live: c.Live(s.Now()),
		Terms: req.termsView(termsForm(c.Terms), c.ExpiresAt), Endpoint: s.Endpoint, MCPURL: s.mcpURL(),
	})
}

// termsEdit reads a form that shows every term.
func (req *request) termsEdit() (func(*connection.Terms), error) {
	f := req.form()
	if f.readTerms(new(connection.Terms), req.site.Now()); f.err != nil {
		return nil, f.err
	}
	return func(terms *connection.Terms) {
		// The form does not show removed wallets, which may yet be restored.
		removed := slices.DeleteFunc(terms.WalletIDs, func(id string) bool { w := req.account().Wallet(id); return w == nil || !w.Removed() })
		f.readTerms(terms, req.site.Now())
		terms.WalletIDs = slices.Concat(terms.WalletIDs, removed)
	}, nil
}

func (s *Site) manageApp(ctx context.Context, req *request) error {
	terms, err := req.termsEdit()
	if err != nil {
		return err
	}
	edit := connection.Edit{Terms: terms}
	if req.form().Has("name") {
		edit.Name = new(req.field("name"))
	}
	_, err = s.Connections.Manage(ctx, req.caller.Actor, req.id(), edit)
	return req.finish(err, appsPath, "The changes are saved, and apply from now.")
}

func (s *Site) revokeApp(ctx context.Context, req *request) error {
	return req.finish(s.Connections.Revoke(ctx, req.caller.Actor, req.id()), appsPath, "The app’s access was revoked.")
}
