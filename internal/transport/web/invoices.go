package web

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/address"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

const (
	// invoiceWait is how long one request of an open invoice's page waits for news.
	invoiceWait = 20 * time.Second
)

var (
	invoicesPage = newPage("invoices", "invoice-parts")
	invoicePage  = newPage("invoice", "invoice-parts")
)

// invoiceFilter reads the filter that the totals, the list and the export share.
// With no status chosen it selects what was paid.
func (req *request) invoiceFilter() (*filterForm, invoice.Filter) {
	f := req.filterForm()
	filter := invoice.Filter{WalletID: f.Get("wallet"), Username: f.Get("address"), Status: invoice.Status(f.Get("status")), From: f.From, Until: f.Until}
	switch {
	case filter.Status == "":
		filter.Status = invoice.Paid
	case filter.Status == "any":
		filter.Status = ""
	case !slices.Contains(invoice.Statuses, filter.Status):
		f.reject("Choose a status from the list.")
	}
	if filter.WalletID != "" && req.account().Wallet(filter.WalletID) == nil {
		f.reject("Choose a wallet from the list.")
	}
	return f, filter
}

type invoicesView struct {
	Form     *filterForm
	Filter   invoice.Filter
	Filtered bool
	Statuses []invoice.Status
	// Usernames has deleted addresses too, if they were paid.
	Usernames []string
	// AllWallets has the removed ones too.
	AllWallets, Wallets []account.Wallet
	DefaultWalletID     string
	Addresses           []address.Address

	Totals   invoice.Totals
	Invoices []invoice.Invoice
	Older    page.Verbatim
}

func (s *Site) showInvoices(ctx context.Context, req *request) (err error) {
	f, filter := req.invoiceFilter()
	view := invoicesView{
		Form: f, Filter: filter, Filtered: f.err != nil || filter != invoice.Filter{Status: invoice.Paid}, Statuses: invoice.Statuses,
		AllWallets: req.account().Wallets, Wallets: req.receivingWallets(), DefaultWalletID: req.account().DefaultWalletID,
	}
	if view.Addresses, err = s.Addresses.List(ctx, req.caller); err != nil {
		return err
	}
	if f.err == nil {
		listed, err := s.Invoices.List(ctx, req.caller, filter, req.paging())
		if err := f.absorb(err); err != nil {
			return err
		}
		summary, err := s.Invoices.Summarize(ctx, req.caller, filter)
		if err := f.absorb(err); err != nil {
			return err
		}
		view.Invoices, view.Older, view.Totals, view.Usernames = listed.Items, req.pageAfter(listed.Next), summary.Totals, summary.Usernames
	}
	for _, a := range view.Addresses {
		view.Usernames = append(view.Usernames, a.Username)
	}
	if filter.Username != "" {
		view.Usernames = append(view.Usernames, filter.Username)
	}
	view.Usernames = slices.Compact(slices.Sorted(slices.Values(view.Usernames)))
	return req.show(invoicesPage, invoicesPath, "Receive", view)
}

func (s *Site) makeInvoice(ctx context.Context, req *request) error {
	f := req.form()
	request := invoice.Request{
		WalletID: f.Get("wallet"), AmountSats: f.limit("amount_sats", "The amount"), Description: f.Get("description"),
		ExpiresInSeconds: f.limit("expires_in_seconds", "The time to pay"),
	}
	if request.AmountSats == 0 {
		f.reject("Enter an amount.")
	}
	if f.err != nil {
		return f.err
	}
	made, err := s.Invoices.Make(ctx, req.caller, request)
	return req.finish(err, invoicesPath+"/"+made.PaymentHash, "The invoice is ready to be paid.")
}

type invoiceView struct {
	Invoice invoice.Invoice
	Wallet  *account.Wallet
}

// showInvoice contacts no wallet. The page's script asks for news.
func (s *Site) showInvoice(ctx context.Context, req *request) error {
	found, err := s.Invoices.Get(ctx, req.caller, req.id())
	if err != nil {
		return err
	}
	return req.show(invoicePage, invoicesPath, "Invoice", invoiceView{found, req.account().Wallet(found.WalletID)})
}

// awaitInvoice answers with the status that the page would now show.
func (s *Site) awaitInvoice(ctx context.Context, req *request) error {
	if _, err := s.Invoices.Lookup(ctx, req.caller, "", req.id(), invoiceWait); err != nil {
		return err
	}
	found, err := s.Invoices.Get(ctx, req.caller, req.id())
	if err != nil {
		return err
	}
	return req.json(map[string]invoice.Status{"status": found.Status})
}

var invoiceColumns = []string{
	"date", "status", "amount_sats", "amount_msat", "income_msat", "transfer", "wallet", "address", "description", "comment", "reference",
	"created_at", "expires_at", "payment_hash", "preimage",
}

func (s *Site) exportInvoices(ctx context.Context, req *request) error {
	f, filter := req.invoiceFilter()
	if f.err != nil {
		return f.err
	}
	return req.export("satchel-invoices", page.Link{Label: "Receive", Path: invoicesPath}, invoiceColumns, func(paging store.Paging) (rows [][]string, next string, _ error) {
		listed, err := s.Invoices.Stored(ctx, req.caller, filter, paging)
		for _, v := range listed.Items {
			rows = append(rows, invoiceRow(req.account(), v))
		}
		return rows, listed.Next, err
	})
}

func invoiceRow(owner *account.Account, v invoice.Invoice) []string {
	var incomeMsat int64
	var walletName, preimage string
	if v.Settled && !v.Transfer {
		incomeMsat = int64(v.AmountMsat)
	}
	if w := owner.Wallet(v.WalletID); w != nil {
		walletName = w.Name
	}
	if v.Preimage != nil {
		preimage = *v.Preimage
	}
	at := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	return []string{
		at(v.Date), string(v.Status), strconv.FormatInt(v.AmountSats, 10), strconv.FormatInt(int64(v.AmountMsat), 10), strconv.FormatInt(incomeMsat, 10),
		strconv.FormatBool(v.Transfer), textCell(walletName), v.Username, textCell(v.Description), textCell(v.Comment), textCell(v.Reference),
		at(v.CreatedAt), at(v.ExpiresAt), v.PaymentHash, preimage,
	}
}

// incomeView is the overview's card.
type incomeView struct {
	Month    invoice.Totals
	MonthURL page.Verbatim
	Recent   []invoice.Invoice
}

func (s *Site) recentIncome(ctx context.Context, req *request) (*incomeView, error) {
	recent, err := s.Invoices.Stored(ctx, req.caller, invoice.Filter{Status: invoice.Paid}, store.Paging{Limit: homeRows})
	if err != nil {
		return nil, err
	}
	now := s.Now().In(req.zone())
	from := ledger.Midnight(now.Year(), now.Month(), 1, now.Location())
	month, err := s.Invoices.Summarize(ctx, req.caller, invoice.Filter{From: from})
	return &incomeView{month.Totals, page.Verbatim(invoicesPath + "?from=" + from.Format(time.DateOnly)), recent.Items}, err
}
