package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var (
	paymentsPage = newPage("payments", "payment-parts")
	paymentPage  = newPage("payment", "payment-parts")
)

func paymentPath(id string) string { return paymentsPath + "/" + id }

// paymentFilter reads the filter that the chart, the totals, the list and the export share.
func (req *request) paymentFilter() (*filterForm, payment.Filter) {
	f := req.filterForm()
	filter := payment.Filter{ConnectionID: f.Get("app"), Status: ledger.Status(f.Get("status")), From: f.From, Until: f.Until, Paging: req.paging()}
	if filter.Status != "" && !slices.Contains(ledger.Statuses, filter.Status) {
		f.reject("Choose a status from the list.")
	}
	return f, filter
}

type paymentsView struct {
	Form     *filterForm
	Filtered bool
	Apps     []*connection.App
	Statuses []ledger.Status
	// Chart is of the payments in Status, which is SUCCEEDED unless another was chosen.
	Chart  chart
	Status ledger.Status
	// Others total the rest of the list.
	Others   map[ledger.Status]ledger.Total
	Payments []payment.Entry
	Older    page.Verbatim
}

func (s *Site) showPayments(ctx context.Context, req *request) error {
	f, filter := req.paymentFilter()
	apps, err := connection.LoadApps(ctx, s.Connections.Store, req.caller.AccountID)
	if err != nil {
		return err
	}
	switch chosen, err := s.chosenApp(ctx, req, &apps, filter.ConnectionID); {
	case fault.Is(err, fault.NotFound):
		f.reject("Choose an app from the list.")
	case err != nil:
		return err
	case chosen != nil:
		f.Set("app", chosen.ID)
	}
	view := paymentsView{
		Form: f, Apps: apps.All, Statuses: ledger.Statuses, Status: cmp.Or(filter.Status, ledger.Succeeded),
		Filtered: f.err != nil || filter != payment.Filter{Paging: filter.Paging},
	}
	if f.err == nil {
		if err := f.absorb(s.readPayments(ctx, req, filter, &view)); err != nil {
			return err
		}
	}
	return req.show(paymentsPage, paymentsPath, "Payments", view)
}

func (s *Site) readPayments(ctx context.Context, req *request, filter payment.Filter, view *paymentsView) error {
	payments, err := s.Payments.History(ctx, req.caller, filter)
	if err != nil {
		return err
	}
	spending, err := s.Payments.Spending(ctx, req.caller, filter, req.zone())
	view.Payments, view.Older, view.Others = payments.Items, req.pageAfter(payments.Next), map[ledger.Status]ledger.Total{}
	var charted []ledger.DaySpending
	for _, spent := range spending {
		if spent.Status == view.Status {
			charted = append(charted, spent)
		} else {
			view.Others[spent.Status] = view.Others[spent.Status].Plus(spent.Total)
		}
	}
	first, last := chartDays(view.Form, charted)
	view.Chart = newChart(charted, first, last)
	return err
}

// chosenApp finds the app that a filter names, if any, and adds it to apps if it ended
// too long ago to be among them.
func (s *Site) chosenApp(ctx context.Context, req *request, apps *connection.Apps, id string) (*connection.App, error) {
	if app := apps.Find(id); app != nil || id == "" {
		return app, nil
	}
	old, err := s.Connections.Get(ctx, req.caller.AccountID, id)
	if err != nil {
		return nil, err
	}
	app := &connection.App{Connection: old.Connection, Label: apps.Name(id, old.Name())}
	apps.All = append(apps.All, app)
	return app, nil
}

// paymentView is what the payment page and the approval page both show.
type paymentView struct {
	Payment  payment.Entry
	App      *connection.Summary
	Wallet   *account.Wallet
	SteepFee bool
	// Files are what it bought, on the payment page only.
	Files []fileView
}

func (s *Site) paymentDetails(ctx context.Context, req *request) (paymentView, error) {
	entry, err := s.Payments.Details(ctx, req.caller, req.id())
	if err != nil {
		return paymentView{}, err
	}
	app, err := s.Connections.Get(ctx, req.caller.AccountID, entry.ConnectionID)
	// An approval is paid under the connection that has replaced the one that asked.
	for err == nil && entry.Approval != nil && app.ReplacedBy != "" {
		app, err = s.Connections.Get(ctx, req.caller.AccountID, app.ReplacedBy)
	}
	return paymentView{Payment: entry, App: &app, Wallet: req.account().Wallet(entry.WalletID), SteepFee: steepFee(entry)}, err
}

// steepFee reports a fee reserve above both 20 sats and 5% of the amount. A payee can use
// a route hint's fee to take more than the amount.
func steepFee(p payment.Entry) bool { return p.ReserveSats > max(20, p.AmountSats/20) }

func (s *Site) showPayment(ctx context.Context, req *request) error {
	view, err := s.paymentDetails(ctx, req)
	if err != nil {
		return err
	}
	files, err := s.Purchases.Files(ctx, req.caller, view.Payment.PaymentID)
	if err != nil {
		return err
	}
	for _, file := range files {
		view.Files = append(view.Files, newFileView(file))
	}
	return req.show(paymentPage, paymentsPath, "Payment", view)
}

func (s *Site) settlePayment(ctx context.Context, req *request) error {
	outcome := req.field("outcome")
	if outcome != "paid" && outcome != "failed" {
		return fault.New(fault.InvalidArgument, "Say whether the payment was paid or failed.")
	}
	_, err := s.Payments.Resolve(ctx, req.caller, req.id(), outcome == "paid")
	return req.finish(err, paymentPath(req.id()), "The payment is recorded as "+outcome+".")
}
