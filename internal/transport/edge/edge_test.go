package edge_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

func ready(context.Context) error { return nil }

// pass sends r through an edge, and returns the answer and what was logged.
func pass(e edge.Edge, r *http.Request, handle http.HandlerFunc) (*httptest.ResponseRecorder, string) {
	var log bytes.Buffer
	e.Log = edge.NewLogger(&log, slog.LevelInfo)
	if e.Ready == nil {
		e.Ready = ready
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /things/{id}", handle)
	w := httptest.NewRecorder()
	e.Wrap(mux).ServeHTTP(w, r)
	return w, log.String()
}

func post(t *testing.T, body io.Reader) *http.Request {
	return httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/things/private-path?code=private-query", body)
}

func TestTheLogLineNamesTheRouteAndNothingOfTheCallers(t *testing.T) {
	r := post(t, strings.NewReader("private-body"))
	r.Header.Set("Authorization", "Bearer private-token")
	r.Header.Set("X-Request-Id", "private-header")
	w, log := pass(edge.Edge{}, r, func(w http.ResponseWriter, r *http.Request) {
		if deadline, ok := r.Context().Deadline(); !ok || time.Until(deadline) > edge.Deadline {
			t.Errorf("deadline %v", deadline)
		}
		w.WriteHeader(http.StatusCreated)
	})
	var line struct {
		Route, RequestID string
		Status           int
	}
	if err := json.Unmarshal([]byte(log), &line); err != nil {
		t.Fatal(err)
	}
	if line.Route != "POST /things/{id}" || line.Status != 201 || line.RequestID == "" || line.RequestID != w.Header().Get("X-Request-Id") || strings.Contains(log, "private") {
		t.Errorf("logged %s", log)
	}
}

func TestAGatewaysRequestIDIsKept(t *testing.T) {
	w, _ := pass(edge.Edge{}, post(t, nil).WithContext(edge.WithRequestID(t.Context(), "gateway-1")), func(http.ResponseWriter, *http.Request) {})
	if got := w.Header().Get("X-Request-Id"); got != "gateway-1" {
		t.Errorf("ID %q", got)
	}
}

func TestInternalCausesAreLoggedAndNotShown(t *testing.T) {
	cause := errors.New("disk on fire")
	for name, c := range map[string]struct {
		edge   edge.Edge
		handle http.HandlerFunc
	}{
		"error":     {handle: func(w http.ResponseWriter, _ *http.Request) { edge.WriteError(w, cause) }},
		"panic":     {handle: func(http.ResponseWriter, *http.Request) { panic(cause) }},
		"not ready": {edge.Edge{Ready: func(context.Context) error { return cause }}, func(http.ResponseWriter, *http.Request) {}},
	} {
		w, log := pass(c.edge, post(t, nil), c.handle)
		if body := w.Body.String(); w.Code != 500 || !strings.Contains(body, `"INTERNAL"`) || strings.Contains(body, "fire") || !strings.Contains(log, "fire") {
			t.Errorf("%s: %d %s, logged %s", name, w.Code, body, log)
		}
	}
}

func TestErrorBody(t *testing.T) {
	w := httptest.NewRecorder()
	edge.WriteError(w, fault.New(fault.RateLimited, "Slow down, nsec1%s.", strings.Repeat("q", 58)).After(1500*time.Millisecond))
	want := `{"error":{"code":"RATE_LIMITED","message":"Slow down, [redacted secret key].","retryable":true,"retryAfterSeconds":2}}` + "\n"
	if w.Code != 429 || w.Header().Get("Retry-After") != "2" || w.Body.String() != want {
		t.Errorf("%d %v %s", w.Code, w.Header(), w.Body)
	}
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestBodyLimit(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }
	if w, _ := pass(edge.Edge{}, post(t, bytes.NewReader(make([]byte, edge.MaxBodyBytes))), echo); w.Body.Len() != edge.MaxBodyBytes {
		t.Errorf("at the limit: %d with %d bytes", w.Code, w.Body.Len())
	}
	for declared, mostRead := range map[int64]int{-1: edge.MaxBodyBytes + 1, edge.MaxBodyBytes + 1: 0} {
		body := &endless{}
		r := post(t, body)
		r.ContentLength = declared
		if w, _ := pass(edge.Edge{}, r, echo); w.Code != 413 || !strings.Contains(w.Body.String(), "256 KiB") || body.read > mostRead {
			t.Errorf("length %d: %d after %d bytes", declared, w.Code, body.read)
		}
	}
}

func TestClientIP(t *testing.T) {
	e := edge.Edge{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	for _, c := range []struct {
		remote    string
		forwarded []string
		want      string
	}{
		{"192.0.2.1:5", []string{"198.51.100.9"}, "192.0.2.1"},
		{"192.0.2.1", nil, "192.0.2.1"},
		{"10.0.0.1:5", nil, "10.0.0.1"},
		{"10.0.0.1:5", []string{"198.51.100.9, 192.0.2.1"}, "192.0.2.1"},
		{"[::ffff:10.0.0.1]:5", []string{"198.51.100.9", "192.0.2.1:77, 10.0.0.2"}, "192.0.2.1"},
		{"10.0.0.1:5", []string{"192.0.2.1, unknown"}, "10.0.0.1"},
		{"10.0.0.1:5", []string{"10.0.0.3"}, "10.0.0.3"},
		{"10.0.0.1:5", []string{"[2001:db8:1:2:3::4]"}, "2001:db8:1:2::/64"},
	} {
		r := post(t, nil)
		r.RemoteAddr, r.Header["X-Forwarded-For"] = c.remote, c.forwarded
		w, _ := pass(e, r, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, edge.ClientIP(r.Context())) })
		if w.Body.String() != c.want {
			t.Errorf("%s with %q: got %s, want %s", c.remote, c.forwarded, w.Body, c.want)
		}
	}
}
