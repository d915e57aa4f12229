package app_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// Every visitor names a client document and a form of tools/list that are new,
// and each minute opens new windows in the rate limiter. The test measures the
// heap, so no other may run beside it.
func TestAnHourOfStrangersLeavesNothingInMemory(t *testing.T) {
	const (
		warmUp, visitors, addresses = 300, 1200, 50
		// The smallest cache entry, kept for each visitor, would be twice this.
		allowedBytes = 100 * visitors
	)
	publisher := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{
			"client_id": "http://" + r.Host + r.URL.Path, "redirect_uris": []string{"https://app.example/" + strings.Repeat("x", 300)},
		})
	}))
	defer publisher.Close()

	now, config := time.Now(), app.DefaultConfig()
	config.Live, config.AllowHost = true, []string{publisher.Listener.Addr().String()}
	a, err := app.New(t.Context(), config, app.Adapters{
		Store: storetest.Bolt(t), Keys: vault.Generate(), Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return now },
	})
	if err != nil {
		t.Fatal(err)
	}
	handler := a.Handler(a.MCP, a.Web)
	send := func(visitor int, method, target, body string) {
		request, answer := httptest.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body)), httptest.NewRecorder()
		request.RemoteAddr = fmt.Sprintf("192.0.2.%d:1024", visitor%addresses)
		request.Header.Set("Content-Type", "application/json")
		if handler.ServeHTTP(answer, request); answer.Code != http.StatusOK || strings.Contains(answer.Body.String(), `"error":{`) {
			t.Fatalf("%s: %d %.500s", target, answer.Code, answer.Body)
		}
	}
	heldAfter := func(first, count int) (bytes int64, goroutines int) {
		for visitor := first; visitor < first+count; visitor++ {
			now = now.Add(time.Hour / visitors)
			send(visitor, http.MethodPost, "/api/mcp/public", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":{"visitor":%d}}}`, visitor))
			send(visitor, http.MethodGet, "/oauth/authorize?"+url.Values{
				"client_id": {fmt.Sprint(publisher.URL, "/client/", visitor)}, "response_type": {"code"},
				"code_challenge": {strings.Repeat("A", 43)}, "code_challenge_method": {"S256"},
			}.Encode(), "")
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // A sync.Pool outlives one collection.
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc), runtime.NumGoroutine()
	}

	bytesBefore, goroutinesBefore := heldAfter(0, warmUp)
	bytes, goroutines := heldAfter(warmUp, visitors)
	runtime.KeepAlive(handler)
	// A few goroutines may be ending, or serve a spare socket.
	if bytes-bytesBefore > allowedBytes || goroutines-goroutinesBefore > 20 {
		t.Errorf("the hour left %d more bytes and %d more goroutines", bytes-bytesBefore, goroutines-goroutinesBefore)
	}
}
