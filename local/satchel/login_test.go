//go:build unix

package main

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func (c *computer) login(owner *e2e.Owner, answer e2e.Consent) outcome {
	ended := make(chan outcome, 1)
	go func() { ended <- c.run("login", owner.Script.Endpoint) }()
	consent(c.t, owner.Script, c.nextPage(), answer)
	return <-ended
}

func payWith(in *e2e.Instance, token string) *e2e.Response {
	call := e2e.Args{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": e2e.Args{
		"name": "wallet_pay_invoice", "arguments": e2e.Args{"bolt11": in.World.Invoice(21).Text},
	}}
	return in.Do(http.MethodPost, "/api/mcp", call, "Authorization", "Bearer "+token)
}

func TestLoginGivesAScriptATokenThatSpendsUntilLogout(t *testing.T) {
	t.Parallel()
	in, owner, _ := fundedOwner(t)
	c := newComputer(t)
	c.refuses("Run satchel login", "token")
	if declined := c.login(owner, e2e.Consent{Deny: true}); declined.status != 1 || !strings.Contains(declined.stderr, "declined") {
		t.Errorf("a denied login: %+v", declined)
	}

	for range 2 {
		if ended := c.login(owner, e2e.Consent{}); ended.status != 0 || ended.stdout != "" {
			t.Fatalf("login: %+v", ended)
		}
	}
	token := c.must("token")
	if paid := payWith(in, token); !strings.Contains(paid.Body, "SUCCEEDED") || len(grantsOf(owner)) != 1 || c.must("token", in.URL) != token {
		t.Errorf("%s, with the connections %v", paid, grantsOf(owner))
	}
	check(t, filepath.WalkDir(c.dataDir, func(path string, entry fs.DirEntry, err error) error {
		info, _ := entry.Info()
		if content, _ := os.ReadFile(path); strings.Contains(string(content), token) || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s (%v) holds the token in the clear, or is open to others", path, info.Mode())
		}
		return err
	}))

	in.Local().Store.Down.Store(true)
	c.refuses("still live", "logout")
	in.Local().Store.Down.Store(false)
	c.must("logout")
	if refused := payWith(in, token); refused.Status != http.StatusUnauthorized {
		t.Errorf("after logout: %s", refused)
	}
	c.refuses("Run satchel login", "token")
	c.must("logout")
}

func TestTheCallbackPortCanBeFixed(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	c := newComputer(t)
	if uri := c.must("mcp", "serve", "--print-redirect-uri", "--callback-port", "8765"); uri != "http://127.0.0.1:8765/callback" {
		t.Errorf("printed %q", uri)
	}
	busy := in.URL[strings.LastIndexByte(in.URL, ':')+1:]
	c.refuses("--callback-port", "login", in.URL, "--callback-port", busy)
	c.env = append(c.env, "SATCHEL_URL="+in.URL)
	c.refuses("--consent-wait", "login", "--consent-wait", "1ms", "--no-browser")
}

func TestLoggingInAgainKeepsThePrivateAuthority(t *testing.T) {
	t.Parallel()
	g, c := newGateway(t), newComputer(t)
	_, owner := g.serve(t)
	for _, args := range [][]string{{"login", g.URL, "--ca-cert", g.caCertFile}, {"login"}, {"login", g.URL + "/api/mcp"}} {
		ended := make(chan outcome, 1)
		go func() { ended <- c.run(args...) }()
		consent(t, owner, c.nextPage(), e2e.Consent{Scopes: []string{"read"}})
		if got := <-ended; got.status != 0 {
			t.Fatalf("%v: %+v", args, got)
		}
	}
	c.must("logout", g.URL)
}

func TestDoctorTrustsAPrivateAuthority(t *testing.T) {
	t.Parallel()
	g, c := newGateway(t), newComputer(t)
	g.serve(t)
	if distrusting := c.run("doctor", g.URL); distrusting.status != 1 || !strings.Contains(distrusting.stdout, "add --ca-cert") {
		t.Errorf("without the certificate: %+v", distrusting)
	}
	c.must("doctor", g.URL, "--ca-cert", g.caCertFile)
}

func TestNamedLoginsAreKeptApart(t *testing.T) {
	t.Parallel()
	in, owner, _ := fundedOwner(t)
	c := newComputer(t)
	for _, name := range []string{"Reports", "../Nightly build", "reports"} {
		ended := make(chan outcome, 1)
		go func() { ended <- c.run("login", in.URL, "--name", name) }()
		consent(t, owner.Script, c.nextPage(), e2e.Consent{})
		if got := <-ended; got.status != 0 || !strings.Contains(got.stderr, "satchel token --name") {
			t.Fatalf("%s: %+v", name, got)
		}
	}
	if grants := grantsOf(owner); len(grants) != 2 || grants[0].ClientName != "Reports" || grants[1].ClientName != "../Nightly build" {
		t.Errorf("connected: %+v", grants)
	}
	c.refuses("--name", "token")
	reports := c.must("token", "--name", "Reports")
	c.must("logout", "--name", "Reports")
	if refused, paid := payWith(in, reports), payWith(in, c.must("token", "--name", "../Nightly build")); refused.Status != http.StatusUnauthorized || !strings.Contains(paid.Body, "SUCCEEDED") {
		t.Errorf("after one logout: %s and %s", refused, paid)
	}
}

func TestTheBridgeSpendsWithAnAgentKey(t *testing.T) {
	t.Parallel()
	in, owner, _ := fundedOwner(t)
	key := owner.CreateKey(e2e.Args{"name": "Job", "scopes": []string{"spend"}, "dailyLimitSats": 100})
	c := newComputer(t)
	c.env = append(c.env, "SATCHEL_TOKEN= "+key.Token+"\r\n", "SATCHEL_URL="+in.URL)
	h := c.launch(claude)
	h.want("SUCCEEDED", h.call("wallet_pay_invoice", e2e.Args{"bolt11": in.World.Invoice(21).Text}))
	h.want("agent_key", h.call("satchel_connection_status", nil))
	owner.Revoke(key)
	h.want("This agent key was revoked", h.call("wallet_get_balance", nil))
	if len(c.pages()) > 0 {
		t.Errorf("opened %v", c.pages())
	}
}
