package web_test

import (
	"encoding/csv"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// tip pays an address from outside.
func tip(t *testing.T, in *e2e.Instance, username string, amountMsat int, comment string) {
	t.Helper()
	var given struct{ PR, Verify string }
	check(t, in.Do(http.MethodGet, "/api/lud16/"+username+"/cb?amount="+strconv.Itoa(amountMsat)+"&comment="+url.QueryEscape(comment), nil).Decode(&given))
	_, err := in.World.PayIn(given.PR)
	check(t, err)
	in.Do(http.MethodGet, given.Verify, nil)
}

func TestIncomeIsTotalledListedAndExportedByTheOwnersDays(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	// 18:00 and 18:20 in UTC are on either side of midnight in Kathmandu.
	in.Advance(time.Until(time.Now().Truncate(24 * time.Hour).Add(42 * time.Hour)))
	owner := in.Owner()
	usual := owner.NewWallet(simnet.Standard)
	other := owner.NewWallet(simnet.AlbyHub)
	submit(t, owner, "/wallet/addresses", "username", "tips")
	first, second := in.Now().UTC().Format(time.DateOnly), in.Now().UTC().AddDate(0, 0, 1).Format(time.DateOnly)
	tip(t, in, "tips", 1500, "=1+1")
	in.Advance(20 * time.Minute)
	tip(t, in, "tips", 20_250, "<b>Thanks</b>")
	agent := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{Wallets: []string{usual.ID, other.ID}})
	agent.call("SUCCEEDED", "wallet_send", e2e.Args{"to": other.ID, "amountSats": 300, "idempotencyKey": "move", "yes": true})
	var own struct{ Bolt11, PaymentHash string }
	owner.Call(http.MethodPost, "/api/wallet/invoices", e2e.Args{"amountSats": 400, "walletId": other.ID}, &own)
	agent.pay("SUCCEEDED", own.Bolt11)
	owner.Call(http.MethodGet, "/api/wallet/invoices/"+own.PaymentHash, nil, nil)
	submit(t, owner, "/wallet/invoices", "amount_sats", "1,000")
	submit(t, owner, "/wallet/addresses/tips/delete")

	getPage(t, owner, "/wallet/invoices?from="+second, "0 sats 0 payments")
	getPage(t, owner, "/wallet", "21.75 sats this month", "<b>Thanks</b>")
	endpoint, _ := url.Parse(in.URL)
	owner.Script.Client.Jar.SetCookies(endpoint, []*http.Cookie{{Name: "zone", Value: "Asia/Kathmandu"}})
	for query, want := range map[string]struct {
		rows, incomeMsat int
		total            string
	}{
		"":                   {3, 21_750, "21.75 sats 2 payments. Not counted: 400 sats from your own wallets"},
		"until=" + first:     {1, 1500, "1.5 sats 1 payment."},
		"from=" + second:     {2, 20_250, "20.25 sats 1 payment."},
		"address=tips":       {2, 21_750, "21.75 sats"},
		"wallet=" + other.ID: {1, 0, "0 sats 0 payments"},
		"status=OPEN":        {1, 0, "0 sats 0 payments"},
		"status=any":         {4, 21_750, "21.75 sats"},
		"until=9999-12-31":   {3, 21_750, "21.75 sats"},
	} {
		listed := getPage(t, owner, "/wallet/invoices?"+query, want.total).Find(".list a.item").Length()
		rows, err := csv.NewReader(strings.NewReader(getPage(t, owner, "/wallet/invoices.csv?"+query).Body)).ReadAll()
		check(t, err)
		income := 0
		for _, row := range rows[1:] {
			msat, _ := strconv.Atoi(row[4])
			if income += msat; strings.HasPrefix(row[9], "=") {
				t.Errorf("a formula was exported: %q", row)
			}
		}
		if listed != want.rows || len(rows)-1 != want.rows || income != want.incomeMsat {
			t.Errorf("%q lists %d and exports %d with %d millisats, want %+v", query, listed, len(rows)-1, income, want)
		}
	}
	getPage(t, owner, "/wallet/invoices?from="+second+"&until="+first, "The last day is before the first.", "New invoice")
	expect(t, owner.Do(http.MethodPost, "/wallet/invoices", fields("amount_sats", "")), http.StatusBadRequest, "Enter an amount")
	expect(t, in.Owner().Do(http.MethodGet, "/wallet/invoices/"+own.PaymentHash, nil), http.StatusNotFound)
}
