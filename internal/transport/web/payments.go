package web

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var (
	paymentsPage = newPage("payments", "payment-parts")
	paymentPage  = newPage("payment", "payment-parts")
)

func paymentPath(id string) string { return paymentsPath + "/" + id }

// paymentFilter reads the filter that the list and the export share.
func (v *visit) paymentFilter() (*form, payment.Filter) {
	f := &form{Values: v.r.URL.Query()}
	filter := payment.Filter{ConnectionID: f.Get("app"), Status: payment.Status(f.Get("status")), Paging: v.paging()}
	filter.From, filter.Until = f.days()
	return f, filter
}

func (s *Site) showPayments(ctx context.Context, v *visit) error {
	f, filter := v.paymentFilter()
	if f.err != nil {
		return f.err
	}
	payments, err := s.Payments.History(ctx, v.caller, filter)
	if err != nil {
		return err
	}
	apps, err := s.appChoices(ctx, v, filter.ConnectionID)
	if err != nil {
		return err
	}
	first, last := chartDays(filter, s.Now())
	spending, err := s.Payments.Spending(ctx, v.caller, first, last)
	if err != nil {
		return err
	}
	spending = slices.DeleteFunc(spending, func(spent payment.Spent) bool {
		return filter.ConnectionID != "" && spent.ConnectionID != filter.ConnectionID
	})
	f.Del("cursor")
	return v.show(paymentsPage, paymentsPath, "Payments", data{
		"Form": f, "Apps": apps, "Statuses": payment.Statuses, "Chart": newChart(spending, first, last),
		"Filtered": filter != payment.Filter{Paging: filter.Paging},
		"Payments": payments.Items, "Older": v.pageAfter(payments.Next), "Export": page.Verbatim(exportPath + "?" + f.Encode()),
	})
}

// appChoices lists the newest connections, ended ones too, and always the chosen one.
func (s *Site) appChoices(ctx context.Context, v *visit, chosenID string) ([]connection.Summary, error) {
	newest, err := s.Connections.History(ctx, v.caller.AccountID, store.Paging{Limit: store.MaxPageSize})
	if err != nil || chosenID == "" || slices.ContainsFunc(newest.Items, func(c connection.Summary) bool { return c.ID == chosenID }) {
		return newest.Items, err
	}
	chosen, err := s.Connections.Get(ctx, v.caller.AccountID, chosenID)
	return append(newest.Items, chosen), err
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

// paymentDetails is what both pages about one payment show.
func (s *Site) paymentDetails(ctx context.Context, v *visit) (data, error) {
	entry, err := s.Payments.Details(ctx, v.caller, v.id())
	if err != nil {
		return nil, err
	}
	app, err := s.Connections.Get(ctx, v.caller.AccountID, entry.ConnectionID)
	return data{"Payment": entry, "App": &app, "Wallet": v.account().Wallet(entry.WalletID), "SteepFee": steepFee(entry)}, err
}

// steepFee notices a route hint that asks for more than small change and over
// 5%, which is a way for a payee to take more than the amount.
func steepFee(p payment.Entry) bool { return p.ReserveSats > max(20, p.AmountSats/20) }

func (s *Site) showPayment(ctx context.Context, v *visit) error {
	d, err := s.paymentDetails(ctx, v)
	if err != nil {
		return err
	}
	return v.show(paymentPage, paymentsPath, "Payment", d)
}

func (s *Site) settlePayment(ctx context.Context, v *visit) error {
	outcome := v.field("outcome")
	if outcome != "paid" && outcome != "failed" {
		return fault.New(fault.InvalidArgument, "Say whether the payment was paid or failed.")
	}
	_, err := s.Payments.Resolve(ctx, v.caller, v.id(), outcome == "paid")
	return v.doneUnless(err, paymentPath(v.id()), "The payment is recorded as "+outcome+".")
}
