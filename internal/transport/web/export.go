package web

import (
	"bytes"
	"context"
	"encoding/csv"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

const (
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
	"amount_msat", "fees_msat", "transfer_to", "not_approved",
}

type exportPartsView struct {
	Back page.Link
	// Part downloads the first file, and Rest leads to the rows after it.
	Part, Rest page.Verbatim
}

func (s *Site) exportPayments(ctx context.Context, req *request) error {
	f, filter := req.paymentFilter()
	if f.err != nil {
		return f.err
	}
	return req.export("satchel-payments", page.Link{Label: "Payments", Path: paymentsPath}, exportColumns, func(paging store.Paging) (rows [][]string, next string, _ error) {
		filter.Paging = paging
		payments, err := s.Payments.History(ctx, req.caller, filter)
		for _, p := range payments.Items {
			rows = append(rows, exportRow(req.account(), p))
		}
		return rows, payments.Next, err
	})
}

// rowReader reads a page of an export.
type rowReader func(store.Paging) (rows [][]string, next string, err error)

// export sends one CSV file of a section's list. If the rows do not fit in it, it
// shows a page that offers them in parts, and does not cut the file short.
func (req *request) export(name string, section page.Link, columns []string, read rowReader) error {
	file, rest, err := writeCSV(columns, req.query("cursor"), read)
	if err != nil {
		return err
	}
	if query := req.r.URL.Query(); rest != "" && !query.Has("part") {
		query.Set("part", "1")
		return req.show(exportPartsPage, section.Path, "Export", exportPartsView{
			Back: section, Part: page.Verbatim(req.r.URL.Path + "?" + query.Encode()), Rest: req.pageAfter(rest),
		})
	}
	if rest != "" || req.query("cursor") != "" {
		name += "-part"
	}
	req.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	req.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`.csv"`)
	req.w.Header().Set("Cache-Control", "no-store")
	_, _ = file.WriteTo(req.w)
	return nil
}

// writeCSV returns one file, and the cursor of the rows that did not fit.
func writeCSV(columns []string, cursor string, read rowReader) (file *bytes.Buffer, rest string, err error) {
	file = bytes.NewBufferString(byteOrderMark)
	writer := csv.NewWriter(file)
	writer.UseCRLF = true
	if err := writer.Write(columns); err != nil {
		return nil, "", err
	}
	for range maxExportReads {
		rows, next, err := read(store.Paging{Limit: store.MaxPageSize, Cursor: cursor})
		if err != nil {
			return nil, "", err
		}
		if err := writer.WriteAll(rows); err != nil {
			return nil, "", err
		}
		if cursor = next; cursor == "" || file.Len() >= maxExportBytes {
			break
		}
	}
	return file, cursor, nil
}

func exportRow(owner *account.Account, p payment.Entry) []string {
	var resolvedAt, fees, feesMsat, walletName, preimage, notApproved string
	if p.AlreadyPaid {
		p.AmountSats, p.Amount = 0, 0 // It took no money, and is not in the totals.
	}
	if p.ResolvedAt != nil {
		resolvedAt = p.ResolvedAt.UTC().Format(time.RFC3339)
	}
	if p.FeesPaidSats != nil {
		fees, feesMsat = strconv.FormatInt(*p.FeesPaidSats, 10), strconv.FormatInt(int64(p.Fee), 10)
	}
	if p.Denied {
		notApproved = "denied"
	} else if p.Lapsed {
		notApproved = "lapsed"
	}
	if w := owner.Wallet(p.WalletID); w != nil {
		walletName = w.Name
	}
	if p.Preimage != nil {
		preimage = *p.Preimage
	}
	return slices.Concat([]string{
		p.CreatedAt.UTC().Format(time.RFC3339), resolvedAt, string(p.Status), strconv.FormatInt(p.AmountSats, 10), fees,
		textCell(p.AppName), textCell(walletName), textCell(p.Payee), textCell(p.Description), p.PaymentID, p.PaymentHash, preimage,
		p.AppID, p.ConnectionID, textCell(p.Memo), textCell(p.Comment),
	}, valueCells(p), []string{strconv.FormatInt(int64(p.Amount), 10), feesMsat, textCell(p.ToWallet), notApproved})
}

// formulaStart matches where a spreadsheet could see a formula begin. Some split
// lines at semicolons or tabs, ignoring the quotes around a cell.
var formulaStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[;\t\r\n])([\p{Z}\p{Cf}"\x00-\x08\v\f\x0e-\x1f]*[=+\-@＝＋－＠])`)
})

// textCell puts an apostrophe before whatever a spreadsheet would compute.
func textCell(s string) string { return formulaStart().ReplaceAllString(page.Text(s), "$1'$2") }
