// Package doctor checks a running instance as a client would, with no
// credentials and without changing anything, and says how to fix what is wrong.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/local/bridge/signin"
)

const (
	mcpPath        = "/api/mcp"
	checkTimeout   = 15 * time.Second
	maxAnswerBytes = 1 << 20
)

// problem is a failed check that has a remedy.
type problem struct{ found, fix string }

func (p problem) Error() string { return p.found }

type check struct {
	name string
	run  func(context.Context) error
}

// visit is one examination of an instance.
type visit struct {
	given  *url.URL
	origin string
	client *http.Client
}

// Run checks the instance at address, which may be its origin or any of its URLs,
// and prints a line for each check. It returns an error if any check fails.
func Run(ctx context.Context, address, caCertFile string, out io.Writer) error {
	v, err := newVisit(address, caCertFile)
	if err != nil {
		return err
	}
	defer v.client.CloseIdleConnections()
	fmt.Fprintln(out, "Checking", v.origin+mcpPath)
	if !report(ctx, out, check{"The instance answers", v.checkHealth}) {
		return errors.New("the instance does not answer, so nothing else was checked")
	}
	checks := []check{
		{"The URL suits an MCP client", v.checkURL},
		{"Resource metadata", v.checkResource(resourcePath + mcpPath)},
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

func newVisit(address, caCertFile string) (*visit, error) {
	given, origin, err := signin.ParseAddress(address)
	if err != nil {
		return nil, err
	}
	transport, err := signin.Transport(caCertFile)
	return &visit{given: given, origin: origin, client: &http.Client{
		Transport: transport,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			next.URL.RawQuery = ""
			return problem{
				fmt.Sprintf("%s redirects to %s", via[0].URL.Path, next.URL),
				"Clients lose their token or their POST in a redirect. Use the final address, here and as the endpoint, or remove the redirect or sign-in page from the proxy.",
			}
		},
	}}, err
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

type answer struct {
	path   string
	status int
	header http.Header
	body   []byte
}

// ask sends a GET, or with a body a POST. Headers are names and values in turn.
func (v *visit) ask(ctx context.Context, path, body string, headers ...string) (answer, error) {
	method := http.MethodGet
	if body != "" {
		method, headers = http.MethodPost, append(headers, "Content-Type", "application/json")
	}
	request, err := http.NewRequestWithContext(ctx, method, v.origin+path, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return answer{path, response.StatusCode, response.Header, content}, err
}

func (a answer) unexpected(want string) problem {
	found := fmt.Sprintf("%s answered %d (%.100s), not %s", a.path, a.status, strings.TrimSpace(string(a.body)), want)
	switch {
	case a.status == http.StatusTooManyRequests:
		return problem{found, "A rate limit was reached. Wait a minute and check again."}
	case a.status >= http.StatusInternalServerError:
		return problem{found, "The instance is down or failing. Its log says why."}
	default:
		return problem{found, "Have the proxy or gateway pass every path to Satchel unchanged, with no prefix and no sign-in of its own. On API Gateway use the $default stage."}
	}
}
