package web

import (
	"context"
	"slices"
	"time"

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

// paymentFilter reads the filter that the list and the export share.
func (req *request) paymentFilter() (*form, payment.Filter) {
	f := &form{Values: req.r.URL.Query()}
	filter := payment.Filter{ConnectionID: f.Get("app"), Status: ledger.Status(f.Get("status")), Paging: req.paging()}
	filter.From, filter.Until = f.days()
	return f, filter
}

type paymentsView struct {
	Form          *form
	Filtered      bool
	Apps          []*connection.App
	Statuses      []ledger.Status
	Chart         chart
	Payments      []payment.Entry
	Older, Export page.Verbatim
}

func (s *Site) showPayments(ctx context.Context, req *request) error {
	f, filter := req.paymentFilter()
	if f.err != nil {
		return f.err
	}
	payments, err := s.Payments.History(ctx, req.caller, filter)
	if err != nil {
		return err
	}
	apps, err := connection.LoadApps(ctx, s.Connections.Store, req.caller.AccountID)
	if err != nil {
		return err
	}
	chosen, err := s.chosenApp(ctx, req, &apps, filter.ConnectionID)
	if err != nil {
		return err
	}
	first, last := chartDays(filter, s.Now())
	spending, err := s.Payments.Spending(ctx, req.caller, first, last)
	if err != nil {
		return err
	}
	if chosen != nil {
		f.Set("app", chosen.ID)
		spending = slices.DeleteFunc(spending, func(spent ledger.DaySpending) bool { return !slices.Contains(chosen.AppIDs(), spent.AppID) })
	}
	f.Del("cursor")
	return req.show(paymentsPage, paymentsPath, "Payments", paymentsView{
		Form: f, Apps: apps.All, Statuses: ledger.Statuses, Chart: newChart(byApp(spending, apps), first, last),
		Filtered: filter != payment.Filter{Paging: filter.Paging},
		Payments: payments.Items, Older: req.pageAfter(payments.Next), Export: page.Verbatim(exportPath + "?" + f.Encode()),
	})
}

// chosenApp finds the app that a filter names, if any, and adds it to apps if it ended
// too long ago to be among them.
func (s *Site) chosenApp(ctx context.Context, req *request, apps *connection.Apps, id string) (*connection.App, error) {
	if app := apps.Find(id); app != nil || id == "" {
		return app, nil
	}
	old, err := s.Connections.Get(ctx, req.caller.AccountID, id)
	app := &connection.App{Connection: old.Connection, Label: apps.Name(id, old.Name())}
	apps.All = append(apps.All, app)
	return app, err
}

// chartDays is the filter's range of days: the last 30 if it has none, and its
// last year if it is longer.
func chartDays(filter payment.Filter, now time.Time) (first, last time.Time) {
	last = now.UTC().Truncate(day)
	if !filter.Until.IsZero() {
		last = filter.Until.Add(-day)
	}
	switch yearBefore := last.Add(-364 * day); {
	case filter.From.IsZero():
		return last.Add(-29 * day), last
	case filter.From.Before(yearBefore):
		return yearBefore, last
	case filter.From.After(last):
		return filter.From, filter.From
	default:
		return filter.From, last
	}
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
