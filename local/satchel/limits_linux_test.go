package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// memoryCapBytes caps the server's heap, stacks and data. Past it, the process dies.
const memoryCapBytes = 384 << 20

// restrict sets a soft limit on the server that the test started.
func restrict(t *testing.T, in *e2e.Instance, resource int, limit uint64) {
	t.Helper()
	check(t, unix.Prlimit(processOf(in).Process.Pid, resource, &unix.Rlimit{Cur: limit, Max: unix.RLIM_INFINITY}, nil))
}

func TestAFullDiskRefusesPaymentsBeforeTheyAreSent(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Binary, func(c *app.Config) { c.ReconcileEvery = 250 * time.Millisecond })
	owner := in.Owner()
	wallet, agent := owner.NewWallet(simnet.Standard), owner.Connect(e2e.Consent{})
	inFlight, next := in.World.Invoice(21), in.World.Invoice(22)
	for range 8 {
		agent.Must("list_wallets", nil) // With permits in hand, the rate limit is not what refuses.
	}
	wallet.SetFaults(simnet.Faults{Delay: time.Second, Times: 1})
	paying := make(chan e2e.Result, 1)
	go func() { paying <- agent.Pay(inFlight.Text) }()
	e2e.Eventually(t, "the wallet has the request", func() bool { return wallet.Truth(inFlight.PaymentHash).Requests > 0 })

	restrict(t, in, unix.RLIMIT_FSIZE, 0) // Every write to a file now fails.
	response, refused := agent.Post("wallet_pay_invoice", e2e.Args{"bolt11": next.Text})
	if !refused.IsError || !strings.Contains(response.Body, "INTERNAL") || wallet.Truth(next.PaymentHash).Requests > 0 {
		t.Errorf("with no room: %s", response)
	}

	if health := in.Do(http.MethodGet, "/healthz", nil); health.Status != http.StatusServiceUnavailable {
		t.Errorf("the health check, with no room: %s", health)
	}

	restrict(t, in, unix.RLIMIT_FSIZE, unix.RLIM_INFINITY)
	e2e.Eventually(t, "the health check passes", func() bool { return in.Do(http.MethodGet, "/healthz", nil).Status == http.StatusOK })
	if sent := <-paying; sent.IsError || sent.PaymentID == "" {
		t.Errorf("the payment that was already sent: %s", sent)
	}
	agent.Want("SUCCEEDED", agent.Pay(next.Text))
	e2e.Eventually(t, "the first payment is recorded", func() bool { return agent.Pay(inFlight.Text).Status == "SUCCEEDED" })
	if first, second := wallet.Truth(inFlight.PaymentHash), wallet.Truth(next.PaymentHash); first.Requests != 1 || second.Requests != 1 {
		t.Errorf("the wallet saw %+v and %+v", first, second)
	}
}

// rawPost starts a request straight at the server, and leaves the body to the caller.
func rawPost(t *testing.T, in *e2e.Instance, path, headers string) net.Conn {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", processOf(in).Address())
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() { _, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\n%s", path, headers) }()
	return conn
}

func answerOn(conn net.Conn) string {
	_ = conn.SetReadDeadline(time.Now().Add(e2e.Patience)) // If it fails, so does the read.
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func TestPastEachLimitTheRefusalComesWithinAMemoryCap(t *testing.T) {
	t.Parallel()
	const perMinute = 200
	in := e2e.Start(t, e2e.Binary, func(c *app.Config) { c.RateLimit = perMinute })
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent := owner.Connect(e2e.Consent{})
	restrict(t, in, unix.RLIMIT_DATA, memoryCapBytes)
	want := func(what, got string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(got, part) {
				t.Errorf("%s: got %.300s, want %s", what, got, part)
			}
		}
	}
	post := func(path string, body any) string {
		return in.Do(http.MethodPost, path, body, "Authorization", "Bearer "+agent.Token).String()
	}

	// These hold their connections while everything below is served.
	var slow []net.Conn
	for range 200 {
		slow = append(slow, rawPost(t, in, "/api/mcp", "Content-Length: 1000\r\n\r\n{"))
	}
	slowHeaders := rawPost(t, in, "/api/mcp", "X-Slow: ")

	// Neither body ever ends, so an answer shows that it was not waited for.
	chunk := fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s", 1<<40, strings.Repeat("x", edge.MaxBodyBytes+4096))
	for _, path := range []string{"/api/mcp", "/api/mcp/public", "/api/oauth/token", "/oauth/authorize", "/api/remote-wallets"} {
		want("a declared terabyte", answerOn(rawPost(t, in, path, "Content-Length: 1099511627776\r\n\r\n")), "413", "256 KiB")
		want("an endless chunk", answerOn(rawPost(t, in, path, chunk)), "413", "256 KiB")
	}
	want("large headers", answerOn(rawPost(t, in, "/api/mcp", "X-Large: "+strings.Repeat("x", 80<<10))), "431")

	for _, depth := range []int{9_000, 100_000} {
		nested := strings.Repeat("[", depth) + strings.Repeat("]", depth)
		call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"api_read","arguments":{"operationId":"list_wallets","params":{"a":` + nested + `}}}}`
		for _, got := range e2e.Together(16, func(int) string { return post("/api/mcp", call) }) {
			want("nested arguments", got, `"error"`)
		}
		want("a nested batch", post("/api/mcp", nested), `"error"`)
		want("a nested registration", post("/api/oauth/register", `{"redirect_uris":`+nested+`}`), "400")
	}
	want("many form fields", post("/api/oauth/token", url.Values{"a": make([]string, 80_000)}), `"error"`)

	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	want("a batch of 21", post("/api/mcp", "["+strings.Repeat(ping+",", 20)+ping+"]"), "400", "20")
	want("a batch of 100,000", post("/api/mcp", "["+strings.Repeat("1,", 99_999)+"1]"), "400", "20")

	var limited *e2e.Response
	e2e.Eventually(t, "the rate limit bites", func() bool {
		for range perMinute {
			limited = in.Do(http.MethodPost, "/api/mcp", ping, "Authorization", "Bearer "+agent.Token)
		}
		return limited.Status != http.StatusOK
	})
	want("the rate", limited.String(), "429", "RATE_LIMITED")
	if limited.Header.Get("Retry-After") == "" {
		t.Error("the rate: no Retry-After")
	}
	owner.Revoke(agent) // The owner has an allowance of their own.

	for _, conn := range slow {
		want("a slow body", answerOn(conn), "408", "too long")
	}
	check(t, slowHeaders.SetReadDeadline(time.Now().Add(e2e.Patience)))
	if _, err := io.ReadAll(slowHeaders); err != nil {
		t.Errorf("slow headers were not cut off: %v", err)
	}
	want("afterwards", in.Do(http.MethodGet, "/healthz", nil).String(), "200")
}
