package web

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const homeRows = 5

var homePage = newPage("home", "app-parts", "payment-parts")

// showHome asks no wallet anything, so that Pause is always at hand.
func (s *Site) showHome(ctx context.Context, v *visit) error {
	var apps connectedApps
	var waiting, unknown, recent store.Page[payment.Entry]
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		apps, err = s.liveApps(ctx, v)
		return err
	})
	for list, status := range map[*store.Page[payment.Entry]]payment.Status{&waiting: payment.AwaitingApproval, &unknown: payment.Unknown, &recent: ""} {
		reads.Go(func() (err error) {
			*list, err = s.Payments.History(ctx, v.caller, payment.Filter{Status: status, Paging: store.Paging{Limit: homeRows}})
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	return v.show(homePage, homePath, "Wallet", data{
		"Paused": v.account().Paused, "Wallets": s.Wallets.List(v.caller), "Removed": s.Wallets.Removed(v.caller),
		"Apps": apps.Apps[:min(len(apps.Apps), homeRows)], "Together": apps.Together, "MCPURL": s.mcpURL(),
		"Waiting": waiting, "Unknown": unknown, "Recent": recent.Items,
	})
}

func (s *Site) pause(ctx context.Context, v *visit) error {
	return v.doneUnless(s.Accounts.SetPaused(ctx, v.caller.Actor, true), homePath, "Spending is paused.")
}

func (s *Site) resume(ctx context.Context, v *visit) error {
	return v.doneUnless(s.Accounts.SetPaused(ctx, v.caller.Actor, false), homePath, "Spending has resumed.")
}
