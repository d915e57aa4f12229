package page_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var kit = &page.Kit{Endpoint: "https://satchel.test", Log: slog.New(slog.DiscardHandler)}

func render(content string, view page.View) *httptest.ResponseRecorder {
	files := fstest.MapFS{"t.html": {Data: []byte(`{{define "content"}}` + content + `{{end}}`)}}
	recorder := httptest.NewRecorder()
	kit.Render(recorder, httptest.NewRequest(http.MethodGet, "/", nil), page.New(files, nil, "t.html"), view)
	return recorder
}

func TestEveryPrintedStringIsCleaned(t *testing.T) {
	secret := strings.Repeat("5e", 32)
	hostile := "<img src=x>\u202e nostr+wallet\u2066connect://" + strings.Repeat("ab", 32) + "?relay=wss://r.test&secret=" + secret
	for _, content := range []string{
		`{{.}}`, `<p title="{{.}}">`, `{{if .}}{{.}}{{end}}`, `{{if not .}}{{else}}{{.}}{{end}}`,
		`{{with $x := .}}{{$x}}{{end}}`, `{{range 1}}{{$}}{{end}}`, `{{template "copy" .}}`, `{{printf "%s" .}}`,
	} {
		body := render(content, page.View{Data: hostile}).Body.String()
		if !strings.Contains(body, "&lt;img src=x&gt;") || strings.Contains(body, secret) || strings.ContainsAny(body, "\u202e\u2066") {
			t.Errorf("%s gave:\n%s", content, body)
		}
	}
}

func TestVerbatimIsOnlyEscaped(t *testing.T) {
	body := render(`<input value="{{verbatim .}}">`, page.View{Data: "\"\u202e"}).Body.String()
	if !strings.Contains(body, "value=\"&#34;\u202e\"") {
		t.Error(body)
	}
}

func TestContentPolicyIsStrictUnlessAsked(t *testing.T) {
	policy := func(v page.View) string { return render("x", v).Header().Get("Content-Security-Policy") }
	plain, consent := policy(page.View{}), policy(page.View{RedirectsOffSite: true})
	if !strings.Contains(plain, "form-action 'self'") || strings.Contains(plain, "unsafe") || strings.Contains(plain, "ws:") {
		t.Errorf("plain page: %s", plain)
	}
	if strings.Contains(consent, "form-action") || !strings.Contains(consent, "frame-ancestors 'none'") {
		t.Errorf("page whose form leaves: %s", consent)
	}
}

func TestErrorPageHidesInternalErrors(t *testing.T) {
	recorder := httptest.NewRecorder()
	kit.Error(recorder, httptest.NewRequest(http.MethodGet, "/", nil), errors.New("table satchel-prod is on fire"))
	if body := recorder.Body.String(); recorder.Code != 500 || strings.Contains(body, "on fire") || !strings.Contains(body, "Try again") {
		t.Errorf("%d %s", recorder.Code, body)
	}
}

func TestLinkedAssetsAreServedAndCached(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc(page.AssetRoute, page.ServeAsset)
	links := regexp.MustCompile(`/assets/[^"]+`).FindAllString(render("x", page.View{}).Body.String(), -1)
	if len(links) == 0 {
		t.Fatal("the layout links no assets")
	}
	for _, link := range links {
		recorder := httptest.NewRecorder()
		mux.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, link, nil))
		if recorder.Code != 200 || recorder.Header().Get("Content-Type") == "" || !strings.Contains(recorder.Header().Get("Cache-Control"), "immutable") {
			t.Errorf("%s: %d %v", link, recorder.Code, recorder.Header())
		}
	}
}

func TestLocalPathNeverLeavesTheSite(t *testing.T) {
	const kept = "/oauth/authorize?redirect_uri=https://app.test/cb"
	if got := page.LocalPath(kept); got != kept {
		t.Errorf("got %q", got)
	}
	if got := page.LocalPath("/#/../\t/other.test"); got != page.Home {
		t.Errorf("got %q", got)
	}
	base, _ := url.Parse(kit.Endpoint)
	pieces := rapid.SampledFrom([]string{"/", `\`, "\t", "\n", "/../", "/#/../", "/other.test", "https:", "?", "@", " "})
	rapid.Check(t, func(t *rapid.T) {
		next := page.LocalPath(strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "pieces"), ""))
		recorder := httptest.NewRecorder()
		http.Redirect(recorder, httptest.NewRequest(http.MethodPost, "/", nil), next, http.StatusSeeOther)
		asBrowsersRead := strings.NewReplacer(`\`, "/", "\t", "", "\n", "").Replace(recorder.Header().Get("Location"))
		if target, err := base.Parse(asBrowsersRead); err != nil || target.Host != base.Host {
			t.Fatalf("%q leads to %v (%v)", next, target, err)
		}
	})
}

func TestSatsGroupsThousands(t *testing.T) {
	grouped := regexp.MustCompile(`^-?\d{1,3}(,\d{3})*$`)
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64().Draw(t, "n")
		if got := page.Sats(n); !grouped.MatchString(got) || strings.ReplaceAll(got, ",", "") != strconv.FormatInt(n, 10) {
			t.Fatalf("%d gave %q", n, got)
		}
	})
}
