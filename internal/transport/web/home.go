package web

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const homeRows = 5

var homePage = newPage("home", "app-parts", "payment-parts", "invoice-parts")

type homeView struct {
	Paused           bool
	AccountBudget    *ledger.Budget
	Wallets, Removed []wallet.Summary
	Apps             []connectedApp
	MCPURL           string
	Waiting, Unknown store.Page[payment.Entry]
	// Income is nil while earlier invoices are being moved.
	Income         *incomeView
	Recent         []payment.Entry
	BudgetRequests []payment.BudgetEntry
}

// showHome contacts no wallet, so a slow one cannot delay the Pause button.
func (s *Site) showHome(ctx context.Context, req *request) error {
	var apps connectedApps
	var waiting, unknown, recent store.Page[payment.Entry]
	var asked []payment.BudgetEntry
	var income *incomeView
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		asked, err = s.Payments.BudgetRequests(ctx, req.caller)
		return err
	})
	reads.Go(func() (err error) {
		apps, err = s.liveApps(ctx, req)
		return err
	})
	reads.Go(func() (err error) {
		if income, err = s.recentIncome(ctx, req); errors.Is(err, invoice.ErrMoving) {
			return nil
		}
		return err
	})
	for list, status := range map[*store.Page[payment.Entry]]ledger.Status{&waiting: ledger.AwaitingApproval, &unknown: ledger.Unknown, &recent: ""} {
		reads.Go(func() (err error) {
			*list, err = s.Payments.History(ctx, req.caller, payment.Filter{Status: status, Paging: store.Paging{Limit: homeRows}})
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	return req.show(homePage, homePath, "Wallet", homeView{
		Paused: req.account().Paused, Wallets: s.Wallets.List(req.caller), Removed: s.Wallets.Removed(req.caller),
		Apps: apps.Apps[:min(len(apps.Apps), homeRows)], AccountBudget: apps.AccountBudget, MCPURL: s.mcpURL(),
		Waiting: waiting, Unknown: unknown, Recent: recent.Items, Income: income, BudgetRequests: asked,
	})
}

func (s *Site) pause(ctx context.Context, req *request) error {
	return req.finish(s.Accounts.SetPaused(ctx, req.caller.Actor, true), homePath, "Spending is paused.")
}

func (s *Site) resume(ctx context.Context, req *request) error {
	return req.finish(s.Accounts.SetPaused(ctx, req.caller.Actor, false), homePath, "Spending has resumed.")
}
