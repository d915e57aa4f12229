package lnurl

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const price = 21 * msat.Sat

func TestEverySpellingOfAPayeeGivesOneTarget(t *testing.T) {
	const link = "https://pay.test/p/Ab@1?k=V"
	for want, spellings := range map[string][]string{
		"al.ice+tip@pay.test": {
			"al.ice+tip@pay.test", " Al.Ice+Tip@PAY.test\r\n", "lightning:al.ice+tip@pay.test", "LIGHTNING://al.ice+tip@pay.test",
			"<al.ice+tip@pay.test>", "⚡\uFE0F al.ice+tip@pay.test", "mailto:al.ice+tip@pay.test", "al.ice+tip@pay.test.", "al.ice+tip@pay.test:443",
			"bitcoin:?lightning=al.ice+tip%40pay.test", "lnurlp://al.ice+tip@pay.test",
			"lnurlp://pay.test/.well-known/lnurlp/al.ice+tip", Encode("https://Pay.Test:443/.well-known/lnurlp/al.ice+tip"),
		},
		"shop@localhost:8080": {"Shop@LocalHost:8080", Encode("http://localhost:8080/.well-known/lnurlp/shop")},
		link: {
			Encode(link), strings.ToLower(Encode(link)), "lightning:" + Encode(link), Encode(link)[:20] + "\n" + Encode(link)[20:],
			"LNURLP://PAY.test/p/Ab@1?k=V#x", "https://other.test/tip?lightning=" + Encode(link), "bitcoin:bc1q?amount=1&lightning=" + Encode(link),
		},
	} {
		for _, text := range spellings {
			if got, err := Parse(text); err != nil || got.String() != want || !Recognize(text) {
				t.Errorf("%q: got %q, %v; recognized: %t", text, got, err, Recognize(text))
			}
		}
	}
	if got, _ := Parse("shop@localhost:8080"); got.Domain() != "localhost" {
		t.Errorf("the domain is %q", got.Domain())
	}
}

func TestABadPayeeIsRefusedByCause(t *testing.T) {
	for _, c := range [][2]string{
		{"", "missing"}, {"https://pay.test/p", "neither"},
		{"al ice@pay.test", "before the @"}, {"@pay.test", "before the @"}, {"..@pay.test", "before the @"}, {"a/../b@pay.test", "before the @"},
		{"alice@", "after the @"}, {"alice@pay.test/x", "after the @"}, {"alice@good.test@evil.test", "after the @"}, {"alice@pаy.test", "xn--"},
		{"alice@abc.onion", "Tor"},
		{Encode("https://pay.test/p")[:30], "cut short"}, {Encode("file:///etc/hosts"), "https:"}, {Encode("https://good.test@evil.test/"), "https:"},
		{Encode("https://pay.test/?tag=login&k1=00"), "not for paying"}, {"lnurlw://pay.test/w", "not for paying"},
		{strings.Repeat("a", maxTargetBytes) + "@pay.test", "longer than"},
	} {
		if _, err := Parse(c[0]); !fault.Is(err, fault.InvalidArgument) || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.50q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func invoiceFor(t testing.TB, amount msat.Amount) string {
	t.Helper()
	key, _ := btcec.PrivKeyFromBytes(bytes.Repeat([]byte{1}, 32))
	text, err := bolt11.Encode(bolt11.Invoice{
		Network: bolt11.Regtest, Amount: amount, PaymentHash: strings.Repeat("ab", 32), Description: "Not the metadata's hash", CreatedAt: time.Now(),
	}, key)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// payee answers with fixed bodies, always as HTML and with one status.
type payee struct {
	*Client
	target  Target
	url     string
	queries chan string
}

func newPayee(t *testing.T, status int, terms, minted string) *payee {
	t.Helper()
	p := &payee{queries: make(chan string, 10)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := terms
		if r.URL.Path != WellKnownPath+"alice" {
			body = minted
			p.queries <- r.URL.RawQuery
		}
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(status)
		fmt.Fprint(w, strings.ReplaceAll(body, "$URL", "http://"+r.Host))
	}))
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	guard, err := egress.New([]string{host})
	if err != nil {
		t.Fatal(err)
	}
	if p.target, err = Parse("alice@" + host); err != nil {
		t.Fatal(err)
	}
	p.Client, p.url = &Client{Egress: guard}, server.URL
	return p
}

const usualTerms = `{"tag":"payRequest","callback":"$URL/cb","minSendable":1500,"maxSendable":100500,"commentAllowed":5}`

func TestServersAsTheyReallyAnswer(t *testing.T) {
	invoice := invoiceFor(t, price)
	usual := `{"pr":"` + invoice + `","routes":[]}`
	for name, c := range map[string]struct {
		status                                int
		terms, minted, comment, query, verify string
	}{
		"usual":               {200, usualTerms, usual, "", "amount=21000", ""},
		"an error status":     {500, usualTerms, usual, "", "amount=21000", ""},
		"a comment":           {200, usualTerms, usual, "é &+☕", "amount=21000&comment=%C3%A9%20%26%2B%E2%98%95", ""},
		"its own query":       {200, `{"callback":"$URL/cb?z=a%2Cb&sig=x;y#top"}`, usual, "", "z=a%2Cb&sig=x;y&amount=21000", ""},
		"odd types":           {200, "\uFEFF" + `{"status":"OK","tag":"payRequest","callback":"/cb","minSendable":"21000","maxSendable":1e30,"commentAllowed":"2"}`, usual, "hi", "amount=21000&comment=hi", ""},
		"nulls":               {200, `{"tag":null,"callback":"$URL/cb","minSendable":null,"commentAllowed":false}`, `{"pr":"` + invoice + `","verify":null,"reason":null}`, "", "amount=21000", ""},
		"optional payer data": {200, `{"callback":"$URL/cb","payerData":{"name":{"mandatory":false},"odd":1}}`, `{"pr":"` + invoice + `","successAction":{}}`, "", "amount=21000", ""},
		"LUD-21":              {200, usualTerms, `{"pr":"lightning:` + strings.ToUpper(invoice) + `","verify":"$URL/v/1"}`, "", "amount=21000", "/v/1"},
		"a useless verify":    {200, usualTerms, `{"pr":"` + invoice + `","verify":"javascript:alert(1)"}`, "", "amount=21000", ""},
	} {
		p := newPayee(t, c.status, c.terms, c.minted)
		got, err := p.Invoice(t.Context(), p.target, price, c.comment)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if query := <-p.queries; got.Invoice.Text != invoice || query != c.query || strings.TrimPrefix(got.VerifyURL, p.url) != c.verify {
			t.Errorf("%s: asked %q, and got %q and %q", name, query, got.Invoice.Text, got.VerifyURL)
		}
	}
}

func TestAFixedPriceIsReportedWhetherOrNotItWasAskedFor(t *testing.T) {
	const fixedTerms = `{"callback":"$URL/cb","minSendable":21000,"maxSendable":21000}`
	for _, c := range []struct {
		terms  string
		amount msat.Amount
	}{{fixedTerms, 0}, {fixedTerms, price}, {usualTerms, price}} {
		p := newPayee(t, http.StatusOK, c.terms, `{"pr":"`+invoiceFor(t, price)+`"}`)
		if got, err := p.Invoice(t.Context(), p.target, c.amount, ""); err != nil || got.FixedPrice != (c.terms == fixedTerms) {
			t.Errorf("%s, asked for %d: fixed is %t, %v", c.terms, c.amount, got.FixedPrice, err)
		}
	}
}

func TestFailuresNameTheCause(t *testing.T) {
	with := func(action string) string {
		return `{"pr":"` + invoiceFor(t, price) + `","successAction":` + action + `}`
	}
	pr := func(amount msat.Amount) string { return `{"pr":"` + invoiceFor(t, amount) + `"}` }
	for _, c := range []struct {
		status        int
		terms, minted string
		amount        msat.Amount
		comment       string
		code          fault.Code
		cause         string
	}{
		{200, `{"status":"ERROR","reason":"Unknown user","callback":"$URL/cb"}`, "", price, "", fault.UpstreamFailed, "Unknown user"},
		{404, `{"error":true,"message":"No account"}`, "", price, "", fault.NotFound, "No account"},
		{404, `<html>Not found</html>`, "", price, "", fault.NotFound, "no such lightning address"},
		{200, `<html>Welcome</html>`, "", price, "", fault.UpstreamFailed, "as an LNURL server does"},
		{200, `{"tag":"payRequest"}`, "", price, "", fault.UpstreamFailed, "lacks a callback URL"},
		{200, usualTerms, `{"routes":[]}`, price, "", fault.UpstreamFailed, "lacks an invoice"},
		{200, usualTerms, "", 0, "", fault.InvalidArgument, "no fixed price"},
		{200, `{"callback":"$URL/cb","payerData":{"name":{"mandatory":false},"email":{"mandatory":true}}}`, "", price, "", fault.InvalidArgument, `payer data (LUD-18: "email")`},
		{200, usualTerms, with(`{"tag":"video"}`), price, "", fault.UpstreamFailed, "not a message, a url or aes"},
		{200, usualTerms, with(`{"tag":"url"}`), price, "", fault.UpstreamFailed, "lacks its url"},
		{200, usualTerms, with(`{"tag":"aes","ciphertext":"AAAA"}`), price, "", fault.UpstreamFailed, "lacks an iv"},
		{200, usualTerms, with(`{"tag":"aes","ciphertext":"AAAA","iv":"AAAAAAAAAAAAAAAAAAAAAA=="}`), price, "", fault.UpstreamFailed, "lacks a ciphertext"},
		{200, usualTerms, with(`{"tag":"message","message":"` + strings.Repeat("x", maxActionBytes+1) + `"}`), price, "", fault.UpstreamFailed, "longer than"},
		{200, `null`, "", price, "", fault.UpstreamFailed, "as an LNURL server does"},
		{200, `{"tag":"withdrawRequest","callback":"$URL/cb"}`, "", price, "", fault.InvalidArgument, "not for paying"},
		{200, usualTerms, "", msat.Sat, "", fault.InvalidArgument, "no less than 2 sats"},
		{200, usualTerms, "", 101 * msat.Sat, "", fault.InvalidArgument, "no more than 100 sats"},
		{200, usualTerms, "", price, "123456", fault.InvalidArgument, "at most 5 characters"},
		{200, `{"callback":"$URL/cb"}`, "", price, "hi", fault.InvalidArgument, "takes no comment"},
		{200, usualTerms, `{"status":"error","reason":"Node is down"}`, price, "", fault.UpstreamFailed, "Node is down"},
		{200, usualTerms, `{"pr":"lnbc1garbled"}`, price, "", fault.UpstreamFailed, "not valid"},
		{200, usualTerms, pr(price + 1), price, "", fault.UpstreamFailed, "21001 millisats"},
		{200, usualTerms, pr(0), price, "", fault.UpstreamFailed, "for 0 millisats"},
	} {
		p := newPayee(t, c.status, c.terms, c.minted)
		_, err := p.Invoice(t.Context(), p.target, c.amount, c.comment)
		if !fault.Is(err, c.code) || !strings.Contains(err.Error(), c.cause) || c.minted == "" && len(p.queries) > 0 {
			t.Errorf("got %v after %d callbacks, want %s about %q", err, len(p.queries), c.code, c.cause)
		}
	}
}

func TestOnlyAnAllowedHostIsReachedPrivately(t *testing.T) {
	inner := newPayee(t, 200, usualTerms, "")
	outer := newPayee(t, 200, `{"callback":"`+inner.url+`/cb"}`, "")
	if _, err := outer.Invoice(t.Context(), outer.target, price, ""); !errors.Is(err, egress.ErrRefused) || len(inner.queries) > 0 {
		t.Errorf("a private callback: got %v", err)
	}
	if _, err := outer.Invoice(t.Context(), inner.target, price, ""); !fault.Is(err, fault.InvalidArgument) || !strings.Contains(err.Error(), "no port") {
		t.Errorf("an address with a port: got %v", err)
	}
}

func TestOnlyAnAddressMayRedirectToAnotherHost(t *testing.T) {
	p := newPayee(t, 200, usualTerms, `{"pr":"`+invoiceFor(t, price)+`"}`)
	redirector := httptest.NewServer(http.RedirectHandler("http://www.payee.invalid"+WellKnownPath+"alice", http.StatusFound))
	t.Cleanup(redirector.Close)
	p.Egress.Alias("www.payee.invalid", p.target.Host())
	for _, host := range []string{"trusted.invalid", "payee.invalid"} {
		p.Egress.Alias(host, redirector.Listener.Addr().String())
	}
	for text, refused := range map[string]bool{"lnurlp://trusted.invalid/out": true, "lnurlp://payee.invalid/p": false, "alice@trusted.invalid": false} {
		target, _ := Parse(text)
		before := len(p.queries)
		_, err := p.Invoice(t.Context(), target, price, "")
		if refused && (!strings.Contains(fmt.Sprint(err), "redirects to www.payee.invalid") || len(p.queries) > before) || !refused && err != nil {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestVerify(t *testing.T) {
	for body, want := range map[string]*Verification{
		`{"status":"OK","settled":true,"preimage":"AB"}`:  {Settled: true, Preimage: "ab"},
		`{"status":"OK","settled":false,"preimage":null}`: {},
		`{"status":"OK","settled":"false"}`:               nil,
		`{"status":"ERROR","settled":true}`:               nil,
	} {
		p := newPayee(t, 200, "", body)
		if got, err := p.Verify(t.Context(), p.url+"/v"); (err != nil) != (want == nil) || want != nil && got != *want {
			t.Errorf("%s: got %+v, %v", body, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("lightning:Alice@pay.test:8080")
	f.Add("lnurlp://pay.test/.well-known/lnurlp/alice")
	f.Add(Encode("https://pay.test/p?k=v"))
	f.Fuzz(func(t *testing.T, text string) {
		target, err := Parse(text)
		if err != nil {
			if !fault.Is(err, fault.InvalidArgument) {
				t.Fatalf("got %v", err)
			}
			return
		}
		// Rules on payees see Domain and String, so those must be what is dialled.
		dialled, err := url.Parse(target.url.String())
		if err != nil || target.Domain() == "" || dialled.Hostname() != target.Domain() {
			t.Fatalf("%q is dialled as %v, %v", target, dialled, err)
		}
		if again, err := Parse(target.String()); target.Name != "" && (err != nil || again.url.Path != dialled.Path || again.Domain() != target.Domain()) {
			t.Fatalf("%q reads as %q, %v", target, again, err)
		}
	})
}

func FuzzAnswer(f *testing.F) {
	f.Add([]byte(`{"tag":"payRequest","callback":"/cb?a=b","minSendable":"1e3","commentAllowed":9}`))
	f.Add([]byte(`{"pr":"` + invoiceFor(f, price) + `","verify":"//pay.test/v"}`))
	from := &url.URL{Scheme: "https", Host: "pay.test"}
	f.Fuzz(func(t *testing.T, body []byte) {
		a, err := readAnswer(&egress.Response{Body: body, URL: from})
		if err != nil {
			return
		}
		if callback, err := a.callback(price, "hi"); fault.Is(err, fault.Internal) || err == nil && !strings.Contains(callback, "amount=21000&comment=hi") {
			t.Fatalf("the callback is %q, %v", callback, err)
		}
		if invoice, err := a.invoice(price); fault.Is(err, fault.Internal) || err == nil && invoice.Invoice.Amount != price {
			t.Fatalf("the invoice is %+v, %v", invoice, err)
		}
	})
}
