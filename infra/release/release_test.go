//go:build integration && unix

// Package release_test installs Satchel as its users do, and runs it outside the checkout.
package release_test

import (
	"archive/zip"
	"bufio"
	"debug/elf"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

const version = "1.2.3-test"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// clone has only what is committed, so a file that was never added fails the build.
func clone(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	run(t, dir, "git", "clone", "--quiet", testenv.Project(t, "."), ".")
	return dir
}

func TestInstallFromAClone(t *testing.T) {
	bin := t.TempDir()
	if output := run(t, clone(t), "env", "GOBIN="+bin, "make", "install", "VERSION="+version); !strings.Contains(output, "put "+bin+" first in your PATH") {
		t.Errorf("make install did not say where the program is:\n%s", output)
	}
	tryOut(t, filepath.Join(bin, "satchel"))
}

func TestReleaseArchives(t *testing.T) {
	checkout, unpacked := clone(t), t.TempDir()
	run(t, checkout, "make", "dist", "VERSION="+version, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	dist, prefix := filepath.Join(checkout, "dist"), "satchel_"+version+"_"
	functions := testenv.Stack(t, nil).Functions
	if verified := run(t, dist, "shasum", "-a", "256", "-c", "SHA256SUMS"); strings.Count(verified, ": OK") != 1+len(functions) {
		t.Errorf("not every archive has a checksum:\n%s", verified)
	}

	for name := range functions {
		archive, err := zip.OpenReader(filepath.Join(dist, prefix+"lambda_"+name+".zip"))
		check(t, err)
		if file := archive.File[0]; len(archive.File) != 1 || file.Name != "bootstrap" || file.Mode()&0o001 == 0 {
			t.Errorf("the zip of %s holds %s with mode %v", name, file.Name, file.Mode())
		}
		program, err := elf.Open(filepath.Join(checkout, "bin", "lambda", name, "bootstrap"))
		check(t, err)
		if program.Machine != elf.EM_AARCH64 || program.Section(".interp") != nil {
			t.Errorf("%s is not a static arm64 program", name)
		}
		check(t, errors.Join(archive.Close(), program.Close()))
	}

	name := prefix + runtime.GOOS + "_" + runtime.GOARCH
	run(t, unpacked, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"))
	check(t, os.RemoveAll(checkout))
	run(t, filepath.Join(unpacked, name), "ls", "README.md", "docs/aws.md")
	tryOut(t, filepath.Join(unpacked, name, "satchel"))
}

// tryOut runs the sandbox and the bridge with an empty home and no PATH.
func tryOut(t *testing.T, program string) {
	t.Helper()
	home := t.TempDir()
	satchel := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home}
		return cmd
	}
	if printed, err := satchel("--version").Output(); err != nil || !strings.Contains(string(printed), version) {
		t.Errorf("--version gave %q, %v", printed, err)
	}

	serve := satchel("serve", "--addr", "127.0.0.1:0")
	greeting, err := serve.StdoutPipe()
	check(t, err)
	check(t, serve.Start())
	t.Cleanup(func() { _ = serve.Wait() }) // The test's context has ended it.
	var origin string
	for lines := bufio.NewScanner(greeting); origin == "" && lines.Scan(); {
		origin = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	if report, err := satchel("doctor", origin).CombinedOutput(); err != nil {
		t.Errorf("the sandbox at %q: %v\n%s", origin, err, report)
	}

	host, err := mcp.NewClient(&mcp.Implementation{Name: "host"}, nil).
		Connect(t.Context(), &mcp.CommandTransport{Command: satchel("mcp", "serve", "--no-browser", "--no-keyring")}, nil)
	check(t, err)
	defer host.Close()
	balance := func() script.Result {
		answer, err := host.CallTool(t.Context(), &mcp.CallToolParams{Name: "wallet_get_balance"})
		check(t, err)
		result, err := script.ReadResult(answer)
		check(t, err)
		return result
	}
	var asked struct{ AuthorizationURL string }
	check(t, balance().Decode(&asked))
	approve(t, asked.AuthorizationURL)
	e2e.Eventually(t, "the bridge gives a balance", func() bool { return balance().BalanceSats > 0 })
}

// approve is the person at the browser, who uses the sandbox's demo account.
func approve(t *testing.T, authorizationURL string) {
	t.Helper()
	origin, _, _ := strings.Cut(authorizationURL, "/oauth/")
	owner := &script.Owner{Browser: script.NewBrowser(origin), Now: time.Now}
	callback, err := owner.Answer(t.Context(), authorizationURL, script.Consent{})
	check(t, err)
	_, err = owner.Do(t.Context(), http.MethodGet, callback.String(), nil)
	check(t, err)
}
