// Package doctor checks a running instance as a client would, with no
// credentials and without changing anything, and says how to fix what is wrong.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/transport/api"
)

const checkTimeout = 15 * time.Second

// problem is a failed check that has a remedy.
type problem struct{ found, fix string }

func (p problem) Error() string { return p.found }

type check struct {
	name string
	run  func(context.Context) error
}

// Run checks the instance at address, which may be its origin or any of its URLs,
// and prints a line for each check. It returns an error if any check fails.
func Run(ctx context.Context, address, caCertFile string, out io.Writer) error {
	pr, err := newProbe(address, caCertFile)
	if err != nil {
		return err
	}
	defer pr.client.CloseIdleConnections()
	fmt.Fprintln(out, "Checking", pr.origin+api.MCPPath)
	if !report(ctx, out, check{"The instance answers", pr.checkHealth}) {
		return errors.New("the instance does not answer, so nothing else was checked")
	}
	checks := []check{
		{"The URL suits an MCP client", pr.checkURL},
		{"Resource metadata", pr.checkResource(resourcePath + api.MCPPath)},
		{"Resource metadata at the root", pr.checkResource(resourcePath)},
		{"Authorization server metadata", pr.checkIssuer},
		{"The consent page and the OAuth endpoints", pr.checkOAuthRoutes},
		{"The 401 challenge", pr.checkChallenge},
		{"Tokens reach the instance", pr.checkTokenArrives},
	}
	for _, revision := range mcp.SupportedProtocolVersions() {
		checks = append(checks, check{"MCP " + revision, pr.checkRevision(revision)})
	}
	failed := 0
	for _, c := range checks {
		if !report(ctx, out, c) {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, 1+len(checks))
	}
	return nil
}

func report(ctx context.Context, out io.Writer, c check) (passed bool) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	err := c.run(ctx)
	if err == nil {
		fmt.Fprintf(out, "ok    %s\n", c.name)
		return true
	}
	p, ok := errors.AsType[problem](err)
	if !ok {
		p = problem{err.Error(), "Check the address, its DNS record and certificate, and that the instance is running. For a private authority, add --ca-cert."}
	}
	fmt.Fprintf(out, "FAIL  %s\n      %s\n      Fix: %s\n", c.name, printable(p.found), printable(p.fix))
	return false
}

// printable truncates a server's text and removes terminal control characters.
func printable(text string) string {
	return fmt.Sprintf("%.400s", strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text))
}
