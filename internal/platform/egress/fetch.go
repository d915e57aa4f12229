package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	// MaxBodyBytes bounds an answer, after decompression.
	MaxBodyBytes = 1 << 20
	// fetchTimeout applies unless the request's context ends sooner.
	fetchTimeout = 15 * time.Second
)

// Response is a whole answer, of any status.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	// Method and URL are those of the last request, after redirects.
	Method string
	URL    *url.URL
	// Authorized means that the last request still had an Authorization header.
	Authorized bool
}

// Fetch makes a request within limits of time and size. Its errors are faults:
// INVALID_ARGUMENT for what the guard refuses, else UPSTREAM_FAILED.
// Authorization and Cookie headers never follow a redirect to another origin.
func (g *Guard) Fetch(request *http.Request) (*Response, error) {
	ctx, cancel := context.WithTimeout(request.Context(), fetchTimeout)
	defer cancel()
	request = request.Clone(ctx)
	if request.UserAgent() == "" {
		request.Header.Set("User-Agent", "Satchel")
	}
	response, err := g.client.Do(request) //nolint:gosec // This client is the guard against forged requests.
	if err != nil {
		return nil, Explain(request.URL.Host, err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxBodyBytes+1))
	if err != nil {
		return nil, Explain(request.URL.Host, err)
	}
	if len(body) > MaxBodyBytes {
		return nil, fault.New(fault.UpstreamFailed, "The answer from %s is larger than 1 MiB.", request.URL.Host)
	}
	last := response.Request
	return &Response{
		Status: response.StatusCode, Header: response.Header, Body: body,
		Method: last.Method, URL: last.URL, Authorized: last.Header.Get("Authorization") != "",
	}, nil
}

// Explain turns a failure to reach host into a fault that names the cause. It
// leaves out the rest of the URL, which may hold a token.
func Explain(host string, err error) *fault.Error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	what := "could not be reached, or broke off"
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		what = "is not a known host name"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		what = "has a TLS certificate that is not valid"
	} else if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		what = "did not answer in time"
	}
	return fault.New(fault.UpstreamFailed, "%s %s.", host, what).Because(err)
}
