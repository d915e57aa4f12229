package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/memory"
)

const (
	// MaxBodyBytes bounds an answer, after decompression, unless Limits say otherwise.
	MaxBodyBytes = 1 << 20
	// LargestBody is the most bytes that Limits can ask for.
	LargestBody = 5 << 20
	// LongestFetch is the most time that Limits can ask for.
	LongestFetch = 3 * time.Minute

	fetchTimeout = 15 * time.Second
)

// Limits are those of one fetch. The zero value is 1 MiB and 15 seconds.
type Limits struct {
	Bytes int
	// Time applies unless the request's context ends sooner.
	Time time.Duration
	// KeepStart returns the start of a body that is too long, too slow or broken
	// off, with Response.Cut set, in place of an error.
	KeepStart bool
}

func (l Limits) bounded() Limits {
	l.Bytes = min(cmp.Or(l.Bytes, MaxBodyBytes), LargestBody)
	l.Time = min(cmp.Or(l.Time, fetchTimeout), LongestFetch)
	return l
}

// ErrTooLong is the cause of the fault for a body that is over its limit.
var ErrTooLong = memory.ErrTooLong

// Response is an answer of any status.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	// Cut is nil if Body is whole. Otherwise it is the fault that says why not.
	Cut error
	// Method and URL are those of the last request, after redirects.
	Method string
	URL    *url.URL
	// Authorized means that the last request still had an Authorization header.
	Authorized bool
}

// Fetch is FetchWithin the usual limits.
func (g *Guard) Fetch(request *http.Request) (*Response, error) {
	return g.FetchWithin(request, Limits{})
}

// FetchWithin makes a request. Its errors are faults: INVALID_ARGUMENT for what
// the guard refuses, memory.ErrBusy for lack of room, else UPSTREAM_FAILED.
// Authorization and Cookie headers never follow a redirect to another origin.
//
// It counts against the holder of the context's memory.Work, and a large answer
// does so until that work ends or fetches another. Room for one is sought only
// as it arrives, so a request that must not be refused then needs Reserve.
func (g *Guard) FetchWithin(request *http.Request, limits Limits) (*Response, error) {
	limits = limits.bounded()
	ctx, cancel := context.WithTimeout(request.Context(), limits.Time)
	defer cancel()
	room := Room{guard: g, limits: limits, work: memory.WorkOf(ctx)}
	defer room.finish()
	if err := room.reserveSocket(ctx); err != nil {
		return nil, err
	}
	return room.fetch(ctx, request, func() error { return room.reserveBody(ctx) })
}

func (r *Room) fetch(ctx context.Context, request *http.Request, reserveBody func() error) (*Response, error) {
	request = request.Clone(ctx)
	if request.UserAgent() == "" {
		request.Header.Set("User-Agent", "Satchel")
	}
	response, err := r.guard.client.Do(request) //nolint:gosec // This client is the guard against forged requests.
	if err != nil {
		return nil, Explain(request.URL.Host, err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := memory.ReadAll(response.Body, smallBodyBytes, r.limits.Bytes, reserveBody)
	var cut error
	switch {
	case errors.Is(err, memory.ErrBusy):
		return nil, err
	case errors.Is(err, ErrTooLong):
		cut = fault.New(fault.UpstreamFailed, "The answer from %s is larger than %s.", request.URL.Host, size(r.limits.Bytes)).Because(err)
	case err != nil:
		cut = Explain(request.URL.Host, err)
	}
	if cut != nil && !r.limits.KeepStart {
		return nil, cut
	}
	last := response.Request
	return &Response{
		Status: response.StatusCode, Header: response.Header, Body: body, Cut: cut,
		Method: last.Method, URL: last.URL, Authorized: last.Header.Get("Authorization") != "",
	}, nil
}

func size(bytes int) string {
	if bytes%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%g KiB", float64(bytes)/(1<<10))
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
