package web_test

import (
	"encoding/csv"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// crawlWithText puts text wherever a person, an app, a payer or a payee can write, and
// returns every page that links lead to from there, by path.
func crawlWithText(t *testing.T, text func(*e2e.Wallet) string) (*e2e.Wallet, map[string]*e2e.Response) {
	t.Helper()
	key := nostrkey.Generate()
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.Admin = key.Public() })
	owner := in.OwnerWith(key)
	wallet := owner.NewWallet(simnet.Standard)
	planted := text(wallet)

	pages := map[string]*e2e.Response{}
	submit(t, owner, "/wallet/addresses", "username", "tips")
	expect(t, in.Do(http.MethodGet, "/api/lud16/tips/cb?amount=1000&comment="+url.QueryEscape(planted), nil), http.StatusOK)
	agent := connect(t, in, owner, planted, hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(100))})
	order := func(sats msat.Amount) string {
		return in.World.Order(simnet.Order{Amount: sats * msat.Sat, Description: planted}).Text
	}
	agent.pay("SUCCEEDED", order(21))
	agent.pay("AWAITING_APPROVAL", order(101))
	wallet.SetFaults(simnet.Faults{ErrorCode: "RESTRICTED", ErrorMessage: planted, Method: "*"})
	agent.pay("FAILED", order(22))
	pages["balance"] = owner.Do(http.MethodGet, "/wallet/wallets/"+wallet.ID+"/balance", nil)
	wallet.SetFaults(simnet.Faults{})

	// A service may refuse the text, and then its error page must not give it away.
	for path, form := range map[string]url.Values{
		"/wallet/wallets/" + wallet.ID + "/name":  fields("name", planted),
		"/wallet/wallets/" + wallet.ID + "/rules": fields("allowed_payees", planted),
		"/wallet/wallets":                         fields("connection_string", planted+" x"),
		"/wallet/addresses":                       fields("username", planted),
		"/admin/settings":                         fields("maintenance", "on", "notice", planted),
		"/admin/invitations":                      fields("note", planted),
	} {
		if response := owner.Do(http.MethodPost, path, form); response.Status >= http.StatusBadRequest {
			pages["POST "+path] = response
		}
	}

	queue := []string{"/wallet", agent.authorizeURL(), "/admin?search=" + url.QueryEscape(planted)}
	for ; len(queue) > 0; queue = queue[1:] {
		if path := queue[0]; pages[path] == nil {
			pages[path] = getPage(t, owner, path)
			for _, link := range pages[path].Find(`a[href^="/"]`).EachIter() {
				queue = append(queue, link.AttrOr("href", ""))
			}
		}
	}
	if len(pages) < 25 {
		t.Fatalf("links lead to only %d pages", len(pages))
	}
	return wallet, pages
}

func TestAPlantedWalletSecretIsOnNoPage(t *testing.T) {
	t.Parallel()
	for name, spell := range map[string]func(string) string{"plain": strings.TrimSpace, "percent-encoded": url.QueryEscape} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wallet, pages := crawlWithText(t, func(w *e2e.Wallet) string { return "see " + spell(w.URI) })
			_, secret, _ := strings.Cut(wallet.URI, "secret=")
			marked := 0
			for path, page := range pages {
				if strings.Contains(page.Body, secret[:16]) {
					t.Errorf("%s shows the secret", path)
				}
				marked += min(strings.Count(page.Body, "[redacted"), 1)
			}
			if marked < 20 {
				t.Errorf("only %d pages had anything to redact", marked)
			}
		})
	}
}

func TestMarkupFormulasAndDirectionControlsStayText(t *testing.T) {
	t.Parallel()
	const shown = `=1+1"></title><i id=planted>{{.}}`
	_, pages := crawlWithText(t, func(*e2e.Wallet) string { return "\u202e" + shown + "\u2069" })
	showing := 0
	for path, page := range pages {
		if strings.ContainsFunc(page.Body, func(r rune) bool { return unicode.Is(unicode.Bidi_Control, r) }) && !strings.Contains(path, "/oauth/authorize") {
			t.Errorf("%s has a direction control", path)
		}
		if !strings.HasPrefix(page.Header.Get("Content-Type"), "text/html") {
			continue
		}
		if page.Find("#planted, [style], style, script:not([src])").Length() > 0 {
			t.Errorf("%s has planted markup, or something inline", path)
		}
		if strings.Contains(page.Text(), shown) {
			showing++
		}
	}
	if showing < 20 {
		t.Errorf("only %d pages show the text", showing)
	}

	rows, err := csv.NewReader(strings.NewReader(pages["/wallet/payments.csv?"].Body)).ReadAll()
	if err != nil || len(rows) != 4 {
		t.Fatalf("the export is %q (%v)", rows, err)
	}
	for _, column := range []string{"app", "wallet", "description"} {
		if cell := rows[1][slices.Index(rows[0], column)]; cell != "'"+shown {
			t.Errorf("%s is exported as %q", column, cell)
		}
	}
}

func TestActivityShowsANameAsItWasGiven(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	const name = "The \"best\" \U0001F469\u200d\U0001F4BB"
	agent := connect(t, in, owner, name, hostedCallback, e2e.Consent{Scopes: []string{"read"}})
	submit(t, owner, "/wallet/apps/"+agent.caller().ConnectionID+"/revoke")
	getPage(t, owner, "/wallet/activity", "You connected the app “"+name+"” at chat.example", "You revoked the app “"+name+"”.")
}
