//go:build unix

package main

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// These tests mostly wait, so more of them run at once than there are cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // The command line is parsed later, and wins.
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// computer runs the built command with a data folder of its own, no keyring, and
// a browser that only notes what it was asked to open.
type computer struct {
	t       testing.TB
	dataDir string
	env     []string
	history string
	seen    int
}

func newComputer(t testing.TB) *computer {
	home := t.TempDir()
	c := &computer{t: t, dataDir: filepath.Join(home, "data"), history: filepath.Join(home, "history")}
	for _, launcher := range []string{"xdg-open", "open"} {
		check(t, os.WriteFile(filepath.Join(home, launcher), []byte("#!/bin/sh\necho noise\necho \"$1\" >>\"$HOME/history\"\n"), 0o700))
	}
	c.env = []string{"HOME=" + home, "PATH=" + home, "SATCHEL_DATA_DIR=" + c.dataDir, "SATCHEL_NO_KEYRING=true"}
	return c
}

func (c *computer) command(args ...string) *exec.Cmd {
	cmd := exec.Command(e2e.Program(c.t), args...)
	cmd.Env = c.env
	return cmd
}

// outcome is how a command ended.
type outcome struct {
	status         int
	stdout, stderr string
}

func (c *computer) run(args ...string) outcome {
	var stdout, stderr bytes.Buffer
	cmd := c.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		c.t.Error(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// must returns the output of a command that has to succeed.
func (c *computer) must(args ...string) string {
	c.t.Helper()
	ended := c.run(args...)
	if ended.status != 0 {
		c.t.Fatalf("satchel %v: %+v", args, ended)
	}
	return strings.TrimSpace(ended.stdout)
}

// refuses expects a command to fail, say why, and print no output.
func (c *computer) refuses(why string, args ...string) {
	c.t.Helper()
	if ended := c.run(args...); ended.status == 0 || ended.stdout != "" || !strings.Contains(ended.stderr, why) {
		c.t.Errorf("satchel %v: %+v, want a refusal with %q", args, ended, why)
	}
}

func (c *computer) pages() []string {
	history, _ := os.ReadFile(c.history)
	return strings.Fields(string(history))
}

// nextPage waits until the browser opens one.
func (c *computer) nextPage() string {
	c.t.Helper()
	e2e.Eventually(c.t, "the browser opens", func() bool { return len(c.pages()) > c.seen })
	c.seen++
	return c.pages()[c.seen-1]
}

// consent answers a consent page, follows the redirect, and returns the page it lands on.
func consent(t testing.TB, owner *script.Owner, page string, answer e2e.Consent) *e2e.Response {
	t.Helper()
	callback, err := owner.Answer(t.Context(), page, answer)
	check(t, err)
	landing, err := script.NewBrowser("").Do(t.Context(), "GET", callback.String(), nil)
	check(t, err)
	return landing
}

// demoOwner uses the demo account of the sandbox that serves page.
func demoOwner(page string) *script.Owner {
	origin, _, _ := strings.Cut(page, "/oauth/")
	return &script.Owner{Browser: script.NewBrowser(origin), Now: time.Now}
}

// host is an MCP host that has launched the bridge.
type host struct {
	t testing.TB
	*mcp.ClientSession
	process *exec.Cmd
}

// hostKind is how a host introduces itself.
type hostKind struct {
	name, revision string
	options        *mcp.ClientOptions
}

var claude = hostKind{name: "claude-ai"}

func (c *computer) launch(kind hostKind, flags ...string) *host {
	c.t.Helper()
	h := &host{t: c.t, process: c.command(append([]string{"mcp", "serve"}, flags...)...)}
	var err error
	// The transport would signal a bridge that outstays this, and Close would then fail.
	transport := &mcp.CommandTransport{Command: h.process, TerminateDuration: e2e.Patience}
	h.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: kind.name, Version: "1"}, kind.options).
		Connect(c.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: kind.revision})
	check(c.t, err)
	c.t.Cleanup(func() { _ = h.Close() })
	return h
}

// connected launches a bridge to an owner's instance, and connects it.
func (c *computer) connected(kind hostKind, owner *script.Owner, answer e2e.Consent, flags ...string) *host {
	c.t.Helper()
	h := c.launch(kind, append(flags, "--url", owner.Endpoint)...)
	connecting := h.start("satchel_connect", nil)
	consent(c.t, owner, c.nextPage(), answer)
	h.want(`"connected":true`, <-connecting)
	return h
}

func (h *host) call(tool string, args e2e.Args) e2e.Result {
	h.t.Helper()
	answer, err := h.CallTool(h.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return e2e.Result{IsError: true, JSON: "protocol error: " + err.Error()}
	}
	result, err := script.ReadResult(answer)
	if err != nil {
		h.t.Error(err)
	}
	return result
}

// start makes a call that waits for the owner.
func (h *host) start(tool string, args e2e.Args) <-chan e2e.Result {
	answered := make(chan e2e.Result, 1)
	go func() { answered <- h.call(tool, args) }()
	return answered
}

func (h *host) want(text string, result e2e.Result) e2e.Result {
	h.t.Helper()
	if !strings.Contains(result.JSON, text) {
		h.t.Fatalf("want %s in %s", text, result)
	}
	return result
}

func (h *host) toolNames() (names []string) {
	h.t.Helper()
	for tool, err := range h.Tools(h.t.Context(), nil) {
		check(h.t, err)
		names = append(names, tool.Name)
	}
	return names
}

func linkIn(t testing.TB, result e2e.Result) string {
	t.Helper()
	var link struct{ AuthorizationURL string }
	if check(t, result.Decode(&link)); link.AuthorizationURL == "" || !strings.Contains(result.Error.Message, "unchanged") {
		t.Fatalf("no link to pass on in %s", result)
	}
	return link.AuthorizationURL
}
