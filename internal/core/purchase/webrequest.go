package purchase

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

const (
	maxURLBytes    = 4096
	maxHeaderBytes = 8 << 10
)

var (
	webMethods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	// refusedHeaders carry the credential, choose the server, or belong to one hop.
	refusedHeaders = []string{"Authorization", "Host", "Connection", "Expect", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}
	// computedHeaders come along when a request is copied, and are Satchel's to set.
	computedHeaders = []string{"Accept-Encoding", "Content-Length"}
)

// webRequest is an HTTP request for l402_fetch, less its headers and body.
type webRequest struct {
	Method string `json:"method"`
	URL    string `json:"url"`
}

func newWebRequest(method, link, body string) (webRequest, error) {
	method = strings.ToUpper(cmp.Or(strings.TrimSpace(method), http.MethodGet))
	u, err := url.Parse(pasted.Trim(link))
	switch reason := pasted.Unpayable(link); {
	case reason != "":
		return webRequest{}, fault.New(fault.InvalidArgument, "%s", reason)
	case err != nil || len(link) > maxURLBytes || u.Host == "" || u.User != nil:
		return webRequest{}, fault.New(fault.InvalidArgument, "url must be a whole https: URL of at most %d characters, with no user name or password.", maxURLBytes)
	case !slices.Contains(webMethods, method):
		return webRequest{}, fault.New(fault.InvalidArgument, "method must be one of %s.", strings.Join(webMethods, ", "))
	case method == http.MethodGet && body != "":
		return webRequest{}, fault.New(fault.InvalidArgument, "A GET request has no body. Set method to POST, or leave body out.")
	}
	return requestTo(method, *u), nil
}

// requestTo spells a URL one way, whether the app or a redirect gave it.
func requestTo(method string, u url.URL) webRequest {
	u.Host, u.Path, u.Fragment = strings.ToLower(u.Host), cmp.Or(u.Path, "/"), ""
	return webRequest{Method: method, URL: u.String()}
}

// target is the same for every spelling of the request. The server is sent the URL as it was given.
func (r webRequest) target() webRequest {
	return webRequest{Method: r.Method, URL: egress.Normalize(r.URL)}
}

// parseHeaders never quotes a value, which may be a key.
func parseHeaders(lines []string) (http.Header, error) {
	header, size := http.Header{}, 0
	for i, line := range lines {
		name, value, found := strings.Cut(line, ":")
		name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
		switch size += len(line); {
		case size > maxHeaderBytes:
			return nil, fault.New(fault.InvalidArgument, "headers are longer than %d characters in all.", maxHeaderBytes)
		case !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return nil, fault.New(fault.InvalidArgument, `Header %d is not one line of the form "Name: value".`, i+1)
		case slices.Contains(refusedHeaders, name) || strings.HasPrefix(name, "Proxy-"):
			return nil, fault.New(fault.InvalidArgument, "The header %.40s is Satchel's to set. Leave it out.", name)
		case !slices.Contains(computedHeaders, name):
			header.Add(name, value)
		}
	}
	return header, nil
}

// build keeps header to the request's own origin.
func (r webRequest) build(ctx context.Context, body string, header http.Header) (*http.Request, error) {
	if r.Method == http.MethodGet {
		body = "" // A redirect can turn a POST into a GET.
	}
	request, err := http.NewRequestWithContext(egress.KeepAtOrigin(ctx, header), r.Method, r.URL, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if json.Valid([]byte(body)) {
		request.Header.Set("Content-Type", "application/json")
	} else if body != "" {
		request.Header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	maps.Copy(request.Header, header)
	return request, nil
}

func (r webRequest) parsed() *url.URL {
	u, _ := url.Parse(r.URL) // It was printed from a parsed URL.
	return u
}

func (r webRequest) origin() string { return egress.Origin(r.parsed()) }

func (r webRequest) path() string { return r.parsed().Path }

func (r webRequest) payee() ledger.Payee {
	return ledger.Payee{Name: fmt.Sprintf("%.300s", redact.Text(r.URL)), Domain: strings.ToLower(r.parsed().Hostname())}
}
