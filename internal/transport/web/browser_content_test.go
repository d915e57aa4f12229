//go:build integration

package web_test

import (
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/shop"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestBrowserOwnerDownloadsAPurchaseAndReadsAVoucher(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent := owner.Connect(e2e.Consent{})
	voucher := agent.Must("wallet_send", e2e.Args{"to": in.Shop.VoucherLink(), "idempotencyKey": "key", "yes": true})
	document := slices.Concat([]byte("%PDF-"), make([]byte, 2<<20))
	_, _ = rand.Read(document[5:])
	link := "https://shop.test/file?secret=" + strings.Repeat("b", 32)
	in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") == "" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Location", link)
		_, _ = w.Write(document)
	})
	bought := agent.Must("l402_fetch", e2e.Args{"url": in.Shop.ImageURL(), "maxSats": 100})

	b := openTab(t, in).signInAs(owner)
	b.open("/wallet/payments/" + voucher.PaymentID)
	b.see("Show this code at the counter", shop.VoucherCode(voucher.PaymentHash))
	b.checkLayout("payment-voucher")

	b.open("/wallet/payments/" + bought.Payment.PaymentID)
	b.checkLayout("payment-content")
	folder := t.TempDir()
	downloaded := b.page.Browser().WaitDownload(folder)
	b.press("Download 2.0 MiB")
	download := downloaded()
	saved, err := os.ReadFile(filepath.Join(folder, download.GUID))
	if err != nil || !slices.Equal(saved, document) || filepath.Ext(download.SuggestedFilename) != ".pdf" {
		t.Errorf("%s has %d bytes: %v", download.SuggestedFilename, len(saved), err)
	}

	b.see("The seller’s link to it")
	downloaded = b.page.Browser().WaitDownload(folder)
	b.press("Download 1 KiB")
	if saved, err = os.ReadFile(filepath.Join(folder, downloaded().GUID)); err != nil || string(saved) != link {
		t.Errorf("the link is %q: %v", saved, err)
	}
}
