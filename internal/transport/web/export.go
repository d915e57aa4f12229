package web

import (
	"bytes"
	"context"
	"encoding/csv"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

const (
	exportPath = "/wallet/payments.csv"
	// maxExportReads keeps an export within a request's deadline.
	maxExportReads = 100
	// byteOrderMark makes Excel read the file as UTF-8.
	byteOrderMark = "\ufeff"
)

// maxExportBytes keeps an export within a Lambda's 6 MB. A test lowers it.
var maxExportBytes = 3 << 20

var exportPartsPage = newPage("export-parts")

var exportColumns = []string{
	"created_at", "resolved_at", "status", "amount_sats", "fees_sats", "app", "wallet",
	"payee", "description", "payment_id", "payment_hash", "preimage",
	"app_id", "connection_id", "memo", "comment", "fiat_amount", "fiat_currency",
}

type exportPartsView struct {
	// Part downloads the first file, and Rest leads to the payments after it.
	Part, Rest page.Verbatim
}

// exportPayments sends one CSV file. If the payments do not fit in it, it shows a page
// that offers them in parts, and does not cut the file short.
func (s *Site) exportPayments(ctx context.Context, req *request) error {
	f, filter := req.paymentFilter()
	if f.err != nil {
		return f.err
	}
	name := "satchel-payments"
	file, rest, err := s.writeCSV(ctx, req, filter)
	if err != nil {
		return err
	}
	if rest != "" && !f.Has("part") {
		f.Set("part", "1")
		return req.show(exportPartsPage, paymentsPath, "Export", exportPartsView{Part: page.Verbatim(exportPath + "?" + f.Encode()), Rest: req.pageAfter(rest)})
	}
	if rest != "" || filter.Cursor != "" {
		name += "-part"
	}
	req.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	req.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`.csv"`)
	req.w.Header().Set("Cache-Control", "no-store")
	_, _ = file.WriteTo(req.w)
	return nil
}

// writeCSV returns one file, and the cursor of the payments that did not fit.
func (s *Site) writeCSV(ctx context.Context, req *request, filter payment.Filter) (file *bytes.Buffer, rest string, err error) {
	file = bytes.NewBufferString(byteOrderMark)
	writer := csv.NewWriter(file)
	writer.UseCRLF = true
	rows := [][]string{exportColumns}
	filter.Limit = store.MaxPageSize
	for range maxExportReads {
		payments, err := s.Payments.History(ctx, req.caller, filter)
		if err != nil {
			return nil, "", err
		}
		for _, p := range payments.Items {
			rows = append(rows, exportRow(req.account(), p))
		}
		if err := writer.WriteAll(rows); err != nil {
			return nil, "", err
		}
		if rows, filter.Cursor = nil, payments.Next; filter.Cursor == "" || file.Len() >= maxExportBytes {
			break
		}
	}
	return file, filter.Cursor, nil
}

func exportRow(owner *account.Account, p payment.Entry) []string {
	var resolvedAt, fees, walletName, preimage string
	if p.AlreadyPaid {
		p.AmountSats = 0 // It took no money, and is not in the totals.
	}
	if p.ResolvedAt != nil {
		resolvedAt = p.ResolvedAt.UTC().Format(time.RFC3339)
	}
	if p.FeesPaidSats != nil {
		fees = strconv.FormatInt(*p.FeesPaidSats, 10)
	}
	if w := owner.Wallet(p.WalletID); w != nil {
		walletName = w.Name
	}
	if p.Preimage != nil {
		preimage = *p.Preimage
	}
	return append([]string{
		p.CreatedAt.UTC().Format(time.RFC3339), resolvedAt, string(p.Status), strconv.FormatInt(p.AmountSats, 10), fees,
		textCell(p.AppName), textCell(walletName), textCell(p.Payee), textCell(p.Description), p.PaymentID, p.PaymentHash, preimage,
		p.AppID, p.ConnectionID, textCell(p.Memo), textCell(p.Comment),
	}, valueCells(p)...)
}

// formulaStart matches where a spreadsheet could see a formula begin. Some split
// lines at semicolons or tabs, ignoring the quotes around a cell.
var formulaStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[;\t\r\n])([\p{Z}\p{Cf}"\x00-\x08\v\f\x0e-\x1f]*[=+\-@＝＋－＠])`)
})

// textCell puts an apostrophe before whatever a spreadsheet would compute.
func textCell(s string) string { return formulaStart().ReplaceAllString(page.Text(s), "$1'$2") }
