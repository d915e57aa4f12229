package web_test

import (
	"encoding/csv"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// column reads one column of an export.
func column(t *testing.T, export *e2e.Response, name string) (cells []string) {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(export.Body)).ReadAll()
	check(t, err)
	for _, row := range rows[1:] {
		cells = append(cells, row[slices.Index(rows[0], name)])
	}
	return cells
}

func TestRowsAddUpToTheTotalOfAllTime(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard).SetFaults(simnet.Faults{Fee: 1050})
	app := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{})
	for range 20 {
		app.pay("SUCCEEDED", in.World.Invoice(15).Text)
	}
	in.Advance(400 * 24 * time.Hour)
	owner.SignIn()

	shown := getPage(t, owner, "/wallet/payments", "321 sats 20 payments, with 21 sats in fees", "+ 1.05 fee", ": 321 sats by Chat")
	export, total := getPage(t, owner, shown.Find(`a[href*=".csv"]`).AttrOr("href", "")), 0
	for _, cell := range append(column(t, export, "amount_msat"), column(t, export, "fees_msat")...) {
		n, err := strconv.Atoi(cell)
		check(t, err)
		total += n
	}
	if total != 321_000 || column(t, export, "fees_sats")[0] != "2" {
		t.Errorf("the export totals %d millisats: %s", total, export.Body)
	}
}

func TestDaysAreTheOwnersOwn(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	in.Advance(time.Until(time.Now().Truncate(24 * time.Hour).Add(25 * time.Hour)))
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{}).pay("SUCCEEDED", in.World.Invoice(15).Text)
	signedIn := in.Do(http.MethodPost, "/api/sign-in", nil, "Authorization", owner.Script.NIP98(http.MethodPost, "/api/sign-in"))
	cookie, _, _ := strings.Cut(signedIn.Header.Get("Set-Cookie"), ";")

	for _, name := range []string{"America/Los_Angeles", "Pacific/Auckland", "Asia/Kathmandu"} {
		zone, err := time.LoadLocation(name)
		check(t, err)
		get := func(path string) *e2e.Response {
			return in.Do(http.MethodGet, path, nil, "Cookie", cookie+"; zone="+name)
		}
		for path, text := range map[string]string{"/wallet/payments": "15 sats 1 payment", "/wallet/payments.csv": "SUCCEEDED", "/wallet/activity": "Chat"} {
			for _, days := range []int{-1, 0, 1} {
				date := in.Now().In(zone).AddDate(0, 0, days).Format(time.DateOnly)
				if shown := get(path + "?from=" + date + "&until=" + date); strings.Contains(shown.Text(), text) != (days == 0) {
					t.Errorf("%s on %s in %s: %s", path, date, name, shown)
				}
			}
		}
		today := get("/wallet/payments").Find(`[aria-label=Periods] a`).AttrOr("href", "")
		expect(t, get(today), http.StatusOK, "since "+in.Now().In(zone).Format("2 Jan 2006"), "15 sats 1 payment")
	}
}

func TestTransfersDenialsAndLapsesAreCalledWhatTheyAre(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	savings := owner.AddWallet("Savings", in.World.Wallet(simnet.Standard).URI)
	app := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{Wallets: []string{"all"}, ApproveAboveSats: new(int64(50))})
	app.pay("SUCCEEDED", in.World.Invoice(2).Text)
	app.call("SUCCEEDED", "wallet_send", e2e.Args{"to": savings, "amountSats": 40, "idempotencyKey": "small", "yes": true})
	denied := app.call("AWAITING_APPROVAL", "wallet_send", e2e.Args{"to": savings, "amountSats": 60, "idempotencyKey": "large", "yes": true})
	getPage(t, owner, denied.ApprovalURL, "SavingsA transfer to your own wallet")
	submit(t, owner, "/approve/"+denied.PaymentID+"/deny")
	lapsed := app.pay("AWAITING_APPROVAL", in.World.Invoice(70).Text)
	in.Advance(2 * time.Hour)
	owner.SignIn()

	getPage(t, owner, lapsed.ApprovalURL, "Lapsed", "not approved in time")
	getPage(t, owner, denied.ApprovalURL, "Denied", "You denied it")
	list := getPage(t, owner, "/wallet/payments", "42 sats 2 payments. Of this, 40 sats are transfers", "Not paid: 2 more, for 130 sats", "Transfer to Savings", "Denied", "Lapsed")
	if text := list.Text(); strings.Contains(text, "wal_") || strings.Contains(text, "Failed") {
		t.Errorf("the list reads %s", text)
	}
	export := getPage(t, owner, "/wallet/payments.csv")
	if got := column(t, export, "not_approved"); !slices.Equal(got, []string{"lapsed", "denied", "", ""}) || column(t, export, "transfer_to")[2] != "Savings" {
		t.Errorf("the export is %s", export.Body)
	}
}

func TestPagesSpeakToPeople(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	for _, list := range []string{"/wallet/payments", "/wallet/invoices", "/wallet/activity"} {
		for _, query := range []string{"from=yesterday", "status=LOST&topic=lost", "cursor=garbled", "from=2027-02-02&until=2027-02-01"} {
			if shown := getPage(t, owner, list+"?"+query); shown.Find("form [role=alert]").Length() != 1 || strings.Contains(shown.Text(), "cursor") {
				t.Errorf("%s?%s: %s", list, query, shown)
			}
		}
	}
	expect(t, owner.Do(http.MethodPost, "/wallet/wallets", fields("connection_string", wallet.URI[:strings.Index(wallet.URI, "secret=")+20])), http.StatusBadRequest, "Copy all of it")
	submit(t, owner, "/wallet/wallets/"+wallet.ID+"/remove")
	expect(t, owner.Do(http.MethodPost, "/wallet/wallets/"+wallet.ID+"/name", fields("name", "Gone")), http.StatusNotFound, "That wallet was removed")

	submit(t, owner, "/wallet/pause")
	for _, path := range []string{"/wallet/apps", "/wallet/apps/keys/new", "/wallet/notifications", "/wallet/invoices", "/admin", register(t, in, "Chat", hostedCallback).authorizeURL()} {
		if shown := owner.Do(http.MethodGet, path, nil); !strings.Contains(shown.Text(), "You have paused spending") {
			t.Errorf("%s does not show the pause: %s", path, shown)
		}
	}
	expect(t, owner.Do(http.MethodGet, "/admin", nil), http.StatusForbidden, "An administrator of this instance can give it the role viewer")
}
