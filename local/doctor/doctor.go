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
	v, err := newVisit(address, caCertFile)
	if err != nil {
		return err
	}
	defer v.client.CloseIdleConnections()
	fmt.Fprintln(out, "Checking", v.origin+api.MCPPath)
	if !report(ctx, out, check{"The instance answers", v.checkHealth}) {
		return errors.New("the instance does not answer, so nothing else was checked")
	}
	checks := []check{
		{"The URL suits an MCP client", v.checkURL},
		{"Resource metadata", v.checkResource(resourcePath + api.MCPPath)},
		{"Resource metadata at the root", v.checkResource(resourcePath)},
		{"Authorization server metadata", v.checkIssuer},
		{"The consent page and the OAuth endpoints", v.checkOAuthRoutes},
		{"The 401 challenge", v.checkChallenge},
		{"Tokens reach the instance", v.checkTokenArrives},
	}
	for _, revision := range mcp.SupportedProtocolVersions() {
		checks = append(checks, check{"MCP " + revision, v.checkRevision(revision)})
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

// printable keeps another server's text from steering the terminal.
func printable(text string) string {
	return fmt.Sprintf("%.400s", strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text))
}
