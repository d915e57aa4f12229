//go:build unix

package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// serve runs `satchel serve` until it has greeted, and returns the greeting and a way to stop it.
func (c *computer) serve(flags ...string) (greeting string, stop func()) {
	c.t.Helper()
	output, err := os.Create(filepath.Join(c.t.TempDir(), "output"))
	check(c.t, err)
	defer output.Close()
	cmd := c.command(append([]string{"serve", "--addr", "127.0.0.1:0"}, flags...)...)
	cmd.Stdout = output
	check(c.t, cmd.Start())
	c.t.Cleanup(func() { _ = cmd.Process.Kill() })
	e2e.Eventually(c.t, "the server greets", func() bool {
		text, _ := os.ReadFile(output.Name())
		greeting = string(text)
		return greeting != ""
	})
	return greeting, func() {
		check(c.t, cmd.Process.Signal(os.Interrupt))
		check(c.t, cmd.Wait())
	}
}

func urlIn(greeting string) string {
	_, rest, _ := strings.Cut(greeting, "MCP URL  ")
	origin, _, _ := strings.Cut(rest, "/api/mcp")
	return origin
}

func TestMistakesOnTheCommandLineSayWhatToDo(t *testing.T) {
	t.Parallel()
	c := newComputer(t)
	c.refuses("Usage: satchel <command>")
	c.refuses("Usage: satchel mcp <command>", "mcp")
	c.refuses(`did you mean "--live"`, "serve", "--liv")
	c.refuses("--payment-wait: expected duration", "serve", "--payment-wait", "25")
	c.refuses("give open or closed", "serve", "--registration", "no")
	c.refuses("--smtp-url", "serve", "--addr", "127.0.0.1:0", "--mail-from", "a@example.com")
	c.refuses("--smtp-url", "serve", "--addr", "127.0.0.1:0", "--smtp-url", "mail.example.com", "--mail-from", "a@example.com")
	c.refuses("there is no store at", "backup", filepath.Join(t.TempDir(), "backup"))
	c.refuses("not to standard output", "backup", "-")
	c.refuses("there is no store at", "keys", "rotate", "--live")
	if _, err := os.Stat(c.dataDir); err == nil {
		t.Error("a refused command made a data folder")
	}
	if help := c.must("help", "keys", "retire"); !strings.Contains(help, "--leaked") {
		t.Errorf("the help is %s", help)
	}
}

func TestTheBridgesPathsMayStartWithATildeOrBeEmpty(t *testing.T) {
	t.Parallel()
	var parsed commands
	_, err := kong.Must(&parsed).Parse([]string{"mcp", "serve", "--data-dir=~/tokens", "--ca-cert="})
	check(t, err)
	if got := parsed.MCP.Serve.clientFlags; !filepath.IsAbs(got.DataDir) || strings.Contains(got.DataDir, "~") || got.CACert != "" {
		t.Errorf("read as %+v", got)
	}
}

func TestServeGreetsAndKeepsSandboxAndLiveApart(t *testing.T) {
	t.Parallel()
	c := newComputer(t)
	greeting, _ := c.serve()
	origin := urlIn(greeting)
	for _, want := range []string{"sandbox", origin + "/wallet", "claude mcp add --transport http satchel " + origin + "/api/mcp", "demo account", "What is my Satchel balance?"} {
		if !strings.Contains(greeting, want) {
			t.Errorf("no %q in %s", want, greeting)
		}
	}
	c.must("doctor", origin)
	c.refuses("choose another, as in --addr", "serve", "--live", "--addr", strings.TrimPrefix(origin, "http://"))
	c.refuses("another Satchel process", "serve", "--addr", "127.0.0.1:0")

	live, _ := c.serve("--live")
	sandboxKey, _ := os.ReadFile(filepath.Join(c.dataDir, "sandbox", "key.json"))
	liveKey, _ := os.ReadFile(filepath.Join(c.dataDir, "live", "key.json"))
	if strings.Contains(live, "demo") || len(liveKey) == 0 || string(liveKey) == string(sandboxKey) {
		t.Errorf("live shares something with the sandbox: %s", live)
	}
	if err := demoOwner(urlIn(live)).SignIn(t.Context()); err == nil {
		t.Error("a live instance has the demo sign-in")
	}
}

func TestALoopbackServerAnswersOnlyToItsOwnNames(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.Endpoint = "https://tunnel.example" })
	for host, want := range map[string]int{"Tunnel.example": 200, "tunnel.example:443": 200, "localhost:1": 200, "[::1]:1": 200, "rebound.example": 403} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+in.Local().Addr+"/healthz", nil)
		check(t, err)
		request.Host = host
		response, err := script.NewBrowser("").Client.Do(request)
		check(t, err)
		if check(t, response.Body.Close()); response.StatusCode != want {
			t.Errorf("Host %s: %s", host, response.Status)
		}
	}
}

func TestAMissingOrWrongKeyStopsStartUpAndIsNeverReplaced(t *testing.T) {
	t.Parallel()
	c := newComputer(t)
	_, stop := c.serve("--live")
	stop()
	keyFile := filepath.Join(c.dataDir, "live", "key.json")
	right, err := os.ReadFile(keyFile)
	check(t, err)

	check(t, os.Remove(keyFile))
	for _, bad := range []struct{ key, why string }{
		{"", "missing from " + keyFile},
		{string(vault.Generate().Text()), keyFile + ": the key is not the one"},
		{string(right[:40]), "not a UTF-8 JSON object"},
	} {
		if bad.key != "" {
			check(t, os.WriteFile(keyFile, []byte(bad.key), 0o600))
		}
		c.refuses(bad.why, "serve", "--live", "--addr", "127.0.0.1:0")
		c.refuses(keyFile, "keys", "rotate", "--live")
		c.refuses(keyFile, "admin", "claim", "--live")
		if after, _ := os.ReadFile(keyFile); string(after) != bad.key {
			t.Errorf("the key file became %q", after)
		}
	}
	check(t, os.WriteFile(keyFile, right, 0o600))
	c.serve("--live")
}

func processOf(in *e2e.Instance) *e2e.ServerProcess { return in.Servers()[0].(*e2e.ServerProcess) }

func TestSIGTERMLetsAPaymentInFlightBeRecorded(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Binary)
	owner := in.Owner()
	wallet, agent, invoice := owner.NewWallet(simnet.Standard), owner.Connect(e2e.Consent{}), in.World.Invoice(21)
	wallet.SetFaults(simnet.Faults{Delay: time.Second})
	paying := make(chan e2e.Result, 1)
	go func() { paying <- agent.Pay(invoice.Text) }()
	e2e.Eventually(t, "the wallet has the request", func() bool { return wallet.Truth(invoice.PaymentHash).Requests > 0 })

	check(t, processOf(in).Process.Signal(syscall.SIGTERM))
	paid := agent.Want("SUCCEEDED", <-paying)
	check(t, processOf(in).Wait())

	wallet.SetFaults(simnet.Faults{Offline: true})
	in.Crash()
	agent.Want("SUCCEEDED", agent.Call("wallet_payment_status", e2e.Args{"paymentId": paid.PaymentID}))
}
