package doctor_test

import (
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/doctor"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

type proxy func(w http.ResponseWriter, r *http.Request, satchel http.Handler)

func direct(w http.ResponseWriter, r *http.Request, satchel http.Handler) { satchel.ServeHTTP(w, r) }

// serve runs a real instance behind a proxy. An empty endpoint is the right one.
func serve(t *testing.T, endpoint string, front proxy) (url string) {
	t.Helper()
	server := httptest.NewUnstartedServer(nil)
	config := app.DefaultConfig()
	config.Live, config.Addr, config.Endpoint, config.RateLimitAnonymous = true, server.Listener.Addr().String(), endpoint, 1000
	a, err := app.New(t.Context(), config, app.Adapters{Store: storetest.NewMemory(), Keys: vault.Generate(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	satchel := a.Handler(a.MCP, a.API, a.OAuth, a.Web)
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { front(w, r, satchel) })
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func examine(t *testing.T, address string) (string, error) {
	var out strings.Builder
	err := doctor.Run(t.Context(), address, "", &out)
	return out.String(), err
}

func TestAHealthyInstancePassesHoweverItsURLIsPasted(t *testing.T) {
	t.Parallel()
	url := serve(t, "", direct)
	for _, address := range []string{url, url + "/", url + "/api/mcp", " " + url + "/wallet\n", strings.TrimPrefix(url, "http://")} {
		if out, err := examine(t, address); err != nil || strings.Count(out, "ok    MCP 20") != 5 {
			t.Errorf("%q: %v\n%s", address, err, out)
		}
	}
	if out, err := examine(t, url+"/mcp"); err == nil || !strings.Contains(out, "Give clients exactly "+url+"/api/mcp") {
		t.Errorf("a wrong path: %v\n%s", err, out)
	}
}

func renaming(header, to string) proxy {
	return func(w http.ResponseWriter, r *http.Request, satchel http.Handler) {
		reply := httptest.NewRecorder()
		satchel.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.Header().Set(to, w.Header().Get(header))
		w.Header().Del(header)
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}
}

func dropping(header string) proxy {
	return func(w http.ResponseWriter, r *http.Request, satchel http.Handler) {
		r.Header.Del(header)
		satchel.ServeHTTP(w, r)
	}
}

func answering(prefix string, handler http.Handler) proxy {
	return func(w http.ResponseWriter, r *http.Request, satchel http.Handler) {
		if strings.HasPrefix(r.URL.Path, prefix) {
			satchel = handler
		}
		satchel.ServeHTTP(w, r)
	}
}

func TestEachFaultIsNamedWithItsFix(t *testing.T) {
	t.Parallel()
	hostile := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(w, "\x1b[2Jdown")
	})
	for name, c := range map[string]struct {
		endpoint    string
		front       proxy
		fails, says string
	}{
		"another endpoint":  {"https://pay.example.com", direct, "Resource metadata", "--endpoint http://127.0.0.1:"},
		"renamed challenge": {"", renaming("WWW-Authenticate", "X-Amzn-Remapped-WWW-Authenticate"), "The 401 challenge", "not a REST API"},
		"dropped challenge": {"", renaming("WWW-Authenticate", "X-Other"), "The 401 challenge", "pass the WWW-Authenticate header"},
		"dropped token":     {"", dropping("Authorization"), "Tokens reach", "pass the Authorization header"},
		"dropped Mcp-*":     {"", dropping("Mcp-Method"), "MCP 2026-07-28", "Mcp-* headers"},
		"no well-known":     {"", answering("/.well-known/", http.NotFoundHandler()), "Authorization server metadata", "$default stage"},
		"no token route":    {"", answering("/api/oauth/token", http.NotFoundHandler()), "The consent page", "/api/oauth/token answered 404"},
		"redirect":          {"", answering("/api/mcp", http.RedirectHandler("/login", http.StatusFound)), "The 401 challenge", "/api/mcp redirects to"},
		"down":              {"", answering("/", hostile), "The instance answers", "down or failing"},
	} {
		out, err := examine(t, serve(t, c.endpoint, c.front))
		if err == nil || !strings.Contains(out, "FAIL  "+c.fails) || !strings.Contains(out, c.says) || strings.Contains(out, "\x1b") {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}

func TestWhatIsNotAURLIsRefused(t *testing.T) {
	for _, address := range []string{"", "two words", "ftp://127.0.0.1"} {
		if out, err := examine(t, address); err == nil || out != "" || !strings.Contains(err.Error(), "such as https://") {
			t.Errorf("%q: %v\n%s", address, err, out)
		}
	}
}
