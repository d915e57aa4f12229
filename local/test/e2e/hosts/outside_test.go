//go:build integration

package hosts_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// run runs a Node program to its end. When the program prints an authorization
// URL, the owner approves it, and deliver takes the redirect back to the program.
func (f *flow) run(node, folder string, deliver func(stdin io.Writer, location string), args ...string) (output string) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), 3*e2e.Patience)
	defer cancel()
	program := exec.CommandContext(ctx, node, args...)
	program.Dir = folder
	stdin, inErr := program.StdinPipe()
	stdout, outErr := program.StdoutPipe()
	program.Stderr = program.Stdout
	if err := errors.Join(inErr, outErr, program.Start()); err != nil {
		f.t.Fatal(err)
	}
	var printed strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		printed.WriteString(lines.Text() + "\n")
		if strings.HasPrefix(lines.Text(), f.URL+"/oauth/authorize?") {
			deliver(stdin, f.owner.Answer(lines.Text(), e2e.Consent{}).String())
		}
	}
	if err := program.Wait(); err != nil {
		f.t.Fatalf("%v:\n%s", err, &printed)
	}
	return printed.String()
}

// runScript runs a script from testdata beside a package. The script makes its
// own assertions, and reads the redirect from its standard input.
func (f *flow) runScript(name, npmPackage string, args ...string) {
	f.t.Helper()
	script, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		f.t.Fatal(err)
	}
	toStdin := func(stdin io.Writer, location string) { _, _ = fmt.Fprintln(stdin, location) }
	output := f.run("node", testenv.Npm(f.t, npmPackage), toStdin, append([]string{"--input-type=module", "--eval", string(script), f.URL}, args...)...)
	if !strings.HasSuffix(output, "finished\n") {
		f.t.Fatalf("the script stopped early:\n%s", output)
	}
}

func TestTypeScriptSDKWithItsOwnOAuthFlow(t *testing.T) {
	t.Parallel()
	f := newFlow(t, e2e.Bolt)
	invoice := f.World.Invoice(21)
	f.runScript("sdk.mjs", "@modelcontextprotocol/sdk@1.32.3", invoice.Text, invoice.Preimage)
}

func TestOAuth4WebAPI(t *testing.T) {
	t.Parallel()
	newFlow(t, e2e.Bolt).runScript("oauth4webapi.mjs", "oauth4webapi@3.8.9")
}

func TestConformanceSuiteAuthorizationServerScenarios(t *testing.T) {
	t.Parallel()
	node, folder := testenv.Node22(t), testenv.Npm(t, "@modelcontextprotocol/conformance@0.2.0-alpha.12")
	f := newFlow(t, e2e.Bolt)
	f.register(`{"token_endpoint_auth_method": "none", "redirect_uris": ["http://127.0.0.1/callback"]}`)
	address := testenv.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)

	results := t.TempDir()
	callBack := func(_ io.Writer, location string) {
		// The suite prints the link before it listens.
		e2e.Eventually(t, "the suite listens for its callback", func() bool {
			probe, err := net.Dial("tcp", address)
			return err == nil && probe.Close() == nil
		})
		f.Do(http.MethodGet, location, nil)
	}
	output := f.run(node, folder, callBack,
		"node_modules/@modelcontextprotocol/conformance/dist/index.js", "authorization",
		"--url", f.URL, "--client-id", f.clientID, "--port", port, "--resource", f.URL+"/api/mcp", "--output-dir", results)

	statuses := map[string]string{}
	files, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
	for _, file := range files {
		var checks []struct{ ID, Status string }
		text, err := os.ReadFile(file)
		if err := errors.Join(err, json.Unmarshal(text, &checks)); err != nil {
			t.Fatal(err)
		}
		for _, check := range checks {
			statuses[check.ID] = check.Status
		}
	}
	want := map[string]string{"authorization-server-metadata": "SUCCESS", "authorization-server-metadata-cimd": "SUCCESS", "authorization-code-grant": "SUCCESS"}
	if !maps.Equal(statuses, want) {
		t.Fatalf("the checks are %v:\n%s", statuses, output)
	}
}
