//go:build integration

package contract_test

import (
	"bytes"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// node runs a package's program with a home of its own, and returns what it printed.
func node(t *testing.T, pkg, program string, args ...string) (string, error) {
	t.Helper()
	runtime := testenv.Node22(t)
	command := exec.CommandContext(t.Context(), runtime, append([]string{filepath.Join(testenv.Npm(t, pkg), "node_modules", ".bin", program)}, args...)...)
	command.Dir = t.TempDir()
	command.Env = []string{
		"HOME=" + command.Dir, "PATH=" + filepath.Dir(runtime), "DO_NOT_TRACK=1", "NO_COLOR=1",
		"MCP_INSPECTOR_SECRET_STORE=memory", // Otherwise it opens the system's keychain.
	}
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Logf("%s: %v\n%.2000s", program, err, &stderr)
	}
	return string(stdout), err
}

func TestTheInspectorListsReadsAndPays(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, invoice := h.agent(), h.in.World.Invoice(21)
	for want, args := range map[string]string{
		`"wallet_pay_invoice"`: "--method tools/list",
		"balanceSats":          "--method resources/read --uri satchel://wallet/" + h.wallet.ID + "/balance",
		`"amountSats": 500`:    "--method tools/call --tool-name wallet_make_invoice --tool-arg amountSats=500",
		invoice.Preimage:       "--method tools/call --tool-name wallet_pay_invoice --tool-arg bolt11=" + invoice.Text,
	} {
		connect := []string{"--cli", h.in.URL + "/api/mcp", "--transport", "http", "--header", "Authorization: Bearer " + agent.token}
		printed, err := node(t, "@modelcontextprotocol/inspector@2.19.0", "mcp-inspector", append(connect, strings.Fields(args)...)...)
		if err != nil || !strings.Contains(printed, want) {
			t.Errorf("%.60s: want %s in %.2000s", args, want, printed)
		}
	}
}

// exclusions reads the manual's table of the checks that do not apply, so that
// the list with the reasons is the one in force.
func exclusions(t *testing.T) map[string]bool {
	t.Helper()
	page, err := os.ReadFile("../../../../docs/mcp.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Excluded | Reason |")
	excluded := map[string]bool{}
	for _, row := range regexp.MustCompile(`(?m)^\| (.+?) \| .+ \|$`).FindAllStringSubmatch(table, -1) {
		for _, name := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(row[1], -1) {
			excluded[name[1]] = false
		}
	}
	return excluded
}

func TestTheConformanceSuitePassesWhereItApplies(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	token := h.agent().token
	// The suite sends no credentials. The Host goes through as it is, for its check of DNS rebinding.
	front := httptest.NewServer(e2e.Proxy(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: h.in.Local().Address()})
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}}))
	defer front.Close()

	excluded, passed := exclusions(t), 0
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		results := t.TempDir()
		// It exits with a failure for the excluded checks too.
		_, _ = node(t, "@modelcontextprotocol/conformance@0.2.0-alpha.12", "conformance", "server", "--url", front.URL+"/api/mcp", "--requirements", revision, "--output-dir", results)
		files, _ := filepath.Glob(filepath.Join(results, "server-*", "checks.json"))
		if len(files) < 30 {
			t.Fatalf("%s: %d scenarios ran", revision, len(files))
		}
		for _, file := range files {
			scenario := regexp.MustCompile(`^server-|-\d{4}-\d\d-\d\dT.*$`).ReplaceAllString(filepath.Base(filepath.Dir(file)), "")
			text, _ := os.ReadFile(file)
			var checks []struct{ ID, Status, ErrorMessage string }
			reply{body: string(text)}.decode(t, &checks)
			for _, check := range checks {
				if check.Status == "SUCCESS" {
					passed++
				} else if (check.Status == "FAILURE" || check.Status == "WARNING") && !excuse(excluded, scenario, check.ID) {
					t.Errorf("%s %s/%s: %s %.200s", revision, scenario, check.ID, check.Status, check.ErrorMessage)
				}
			}
		}
	}
	for name, needed := range excluded {
		if !needed {
			t.Errorf("%s is excluded, but nothing in it fails", name)
		}
	}
	t.Logf("%d checks passed", passed)
}

// excuse marks the exclusion that covers a check. None covers a message that breaks the protocol's schema.
func excuse(excluded map[string]bool, scenario, check string) bool {
	for pattern := range excluded {
		wholeScenario, _ := filepath.Match(pattern, scenario)
		oneCheck, _ := filepath.Match(pattern, scenario+"/"+check)
		if oneCheck || wholeScenario && check != "wire-schema-valid" {
			excluded[pattern] = true
			return true
		}
	}
	return false
}
