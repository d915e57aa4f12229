package l402_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/lightning/l402"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

func parse(values ...string) (*l402.Challenge, error) {
	return l402.Parse(http.Header{"Www-Authenticate": values})
}

func TestChallengesAsServersWriteThem(t *testing.T) {
	const (
		token   = "AgE+/w=="
		current = `L402 macaroon="AgE+/w==", invoice="lnbc1"`
		older   = `LSAT macaroon="old", invoice="lnbc2"`
	)
	want := l402.Challenge{Scheme: "L402", Token: token, Invoice: "lnbc1"}
	for name, values := range map[string][]string{
		"usual":              {current},
		"token and version":  {`L402 version="0", token="AgE+/w==", invoice="lnbc1"`},
		"any case and order": {`l402 Invoice = "lnbc1" , MACAROON="AgE+/w=="`},
		"no quotes":          {`L402 macaroon=AgE+/w==,invoice=lnbc1`},
		"no commas":          {`L402 macaroon="AgE+/w==" invoice="lnbc1"`},
		"single quotes":      {`L402 macaroon='AgE+/w=='; invoice='lnbc1'`},
		"escapes":            {`L402 realm="say \"LSAT\", invoice=x", token="AgE+\/w==", invoice="lnbc1"`},
		"both names":         {older, current},
		"joined by a proxy":  {older + ", " + current},
		"among others":       {`Negotiate abc==, Bearer realm="a, L402 b", ` + current + `, Basic realm="x", invoice="lnbc3"`},
		"after a bad one":    {`L402 invoice="lnbc3"`, current},
	} {
		if got, err := parse(values...); err != nil || got == nil || *got != want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}

	renamed := http.Header{}
	renamed.Set("x-amzn-Remapped-WWW-Authenticate", older)
	if got, err := l402.Parse(renamed); err != nil || got == nil || got.Authorization("ab") != "LSAT old:ab" {
		t.Errorf("behind AWS: got %+v, %v", got, err)
	}
}

func TestOtherSchemesAreNoChallenge(t *testing.T) {
	for _, values := range [][]string{nil, {""}, {`Bearer token="a", invoice="lnbc1"`}, {`Basic realm="L402"`}, {"===,,,"}} {
		if got, err := parse(values...); got != nil || err != nil {
			t.Errorf("%q: got %+v, %v", values, got, err)
		}
	}
}

func TestAChallengeThatWouldWasteThePaymentIsRefused(t *testing.T) {
	for _, c := range [][2]string{
		{`L402`, "no invoice"},
		{`L402 invoice="lnbc1"`, "no token"},
		{`L402 invoice="lnbc1", token="cut sho`, "no token"},
		{"L402 invoice=lnbc1, token=\"a\r\nX-Other: b\"", "cannot be sent"},
		{`L402 invoice=lnbc1, token=` + strings.Repeat("a", 9000), "too long"},
	} {
		if got, err := parse(c[0]); got != nil || !fault.Is(err, fault.UpstreamFailed) || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.50q: got %+v, %v", c[0], got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`Bearer realm="a\"b", L402 macaroon="AgE=", invoice=lnbc1`)
	f.Fuzz(func(t *testing.T, value string) {
		c, err := parse(value)
		if err != nil && (c != nil || !fault.Is(err, fault.UpstreamFailed)) {
			t.Fatalf("got %+v, %v", c, err)
		}
		if c != nil && (c.Invoice == "" || len(strings.Fields(c.Authorization("ab"))) != 2) {
			t.Fatalf("accepted %+v", c)
		}
	})
}
