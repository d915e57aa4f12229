package web

import (
	"cmp"
	"context"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

const linkedPath = "/wallet/wallets/linked"

var notLinkedPage = newPage("wallet-not-linked")

func (s *Site) beginWalletLink(ctx context.Context, req *request) error {
	f := req.form()
	budget, err := msat.FromSats(f.limit("hub_budget_sats", "The budget"))
	if err != nil {
		f.reject("The budget is more bitcoin than there is.")
	}
	if f.err != nil {
		return f.err
	}
	asked := wallet.LinkRequest{HubURL: f.Get("hub_url"), Budget: budget, Renewal: f.Get("hub_renewal"), NoNotifications: f.Get("no_notifications") != ""}
	approvalURL, err := s.Wallets.BeginLink(ctx, req.caller, asked, s.Endpoint+linkedPath, f.Get("next"))
	return req.finish(err, approvalURL, "")
}

type notLinkedView struct {
	Problem string
	// Retry is empty if the request can no longer work.
	Retry, Back page.Verbatim
}

// finishWalletLink is a GET, as the hub's redirect is. The state in its query
// shows that this owner asked for it.
func (s *Site) finishWalletLink(ctx context.Context, req *request) error {
	added, next, err := s.Wallets.FinishLink(ctx, req.caller, req.r.URL.Query())
	if err == nil {
		return req.redirect(page.LocalPath(cmp.Or(next, walletPath(added.ID))))
	}
	problem := s.Problem(req.r, err)
	view := notLinkedView{Problem: problem.Message, Back: page.Verbatim(page.LocalPath(next))}
	if problem.Code != fault.NotFound {
		view.Retry = page.Verbatim(req.r.URL.RequestURI())
	}
	return req.render(notLinkedPage, page.View{Title: "Connect Alby Hub", Status: problem.Code.HTTPStatus(), Narrow: true, Data: view})
}
