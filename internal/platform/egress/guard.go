// Package egress is the one way out to the network. Callers choose many of the
// URLs that Satchel dials, so it allows only TLS to public addresses, apart
// from hosts that the operator names.
package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"time"

	"code.dny.dev/ssrf"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/memory"
)

const (
	dialTimeout    = 8 * time.Second
	idleTimeout    = 30 * time.Second
	maxIdleSockets = 32
	maxHeaderBytes = 32 << 10
	maxRedirects   = 5
)

// ErrRefused is the cause of every refusal by the guard. Nothing was dialled.
var ErrRefused = errors.New("egress: refused")

// Guard decides what may be dialled.
type Guard struct {
	client *http.Client
	public *ssrf.Guardian
	// sockets is taken before bodies.
	sockets, bodies *memory.Ceiling

	mu sync.RWMutex
	// exempt maps an exempt host to its alias, or to "". An empty port is any.
	exempt map[hostPort]string
}

type hostPort struct{ host, port string }

// New returns a guard that exempts each "host" or "host:port" in allowHosts.
func New(allowHosts []string) (*Guard, error) {
	g := &Guard{public: ssrf.New(), exempt: map[hostPort]string{}, sockets: newSocketCeiling(), bodies: newBodyCeiling()}
	for _, allowed := range allowHosts {
		u, err := url.Parse("//" + strings.TrimSpace(allowed))
		if err != nil || u.Hostname() == "" || u.Host != strings.TrimSpace(allowed) || strings.Count(u.Host, ":") > 1 && u.Host[0] != '[' {
			return nil, fmt.Errorf("the allowed host %q is not of the form host, host:port or [IPv6]:port", allowed)
		}
		if ip, err := netip.ParseAddr(u.Hostname()); err == nil && neverAllowed(ip) {
			return nil, fmt.Errorf("the host %q is link-local, where cloud credentials are served, and can never be allowed", allowed)
		}
		g.exempt[newHostPort(u.Hostname(), u.Port())] = ""
	}
	// Proxy stays nil: a proxy would dial addresses that the guard never sees.
	// HTTP/2 stays off: it would keep sending requests down a socket that has died.
	g.client = &http.Client{CheckRedirect: checkRedirect, Transport: &transport{guard: g, next: &http.Transport{
		DialContext:            g.dial,
		TLSHandshakeTimeout:    dialTimeout,
		IdleConnTimeout:        idleTimeout,
		MaxIdleConns:           maxIdleSockets,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}}}
	return g, nil
}

// Alias exempts "host" or "host:port", and serves its requests by plain HTTP
// at addr. It is how the sandbox reaches its own listener.
func (g *Guard) Alias(host, addr string) {
	u := url.URL{Host: host}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.exempt[newHostPort(u.Hostname(), u.Port())] = addr
}

// Exempt reports whether u's host may be private and reached without TLS.
func (g *Guard) Exempt(u *url.URL) bool {
	_, exempt := g.lookup(destination(u))
	return exempt
}

// Client is for WebSockets. It sets no limit on time or size: Fetch does.
func (g *Guard) Client() *http.Client { return g.client }

func newHostPort(host, port string) hostPort {
	return hostPort{strings.TrimSuffix(strings.ToLower(host), "."), port}
}

func destination(u *url.URL) hostPort {
	switch {
	case u.Port() != "":
		return newHostPort(u.Hostname(), u.Port())
	case u.Scheme == "https" || u.Scheme == "wss":
		return newHostPort(u.Hostname(), "443")
	default:
		return newHostPort(u.Hostname(), "80")
	}
}

func (g *Guard) lookup(to hostPort) (alias string, exempt bool) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if alias, exempt = g.exempt[to]; !exempt {
		alias, exempt = g.exempt[hostPort{host: to.host}]
	}
	return alias, exempt
}

func (g *Guard) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	alias, exempt := g.lookup(newHostPort(host, port))
	// Control sees each address just before it is dialled, so no DNS answer can
	// change between the check and the connection.
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		if ip, err := netip.ParseAddrPort(resolved); err != nil || !g.permits(ip.Addr(), exempt) {
			return refusePrivate(host)
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, cmp.Or(alias, address))
}

func (g *Guard) permits(ip netip.Addr, exempt bool) bool {
	return !neverAllowed(ip) && (exempt || g.public.SafeAddr(ip.Unmap()) == nil)
}

// neverAllowed covers link-local addresses, and the range that does their job
// for IPv6 on AWS.
func neverAllowed(ip netip.Addr) bool {
	return ip.Unmap().IsLinkLocalUnicast() || netip.MustParsePrefix("fd00:ec2::/32").Contains(ip.WithZone(""))
}

func refusal(format string, args ...any) error {
	return fault.New(fault.InvalidArgument, format, args...).Because(ErrRefused)
}

// transport applies the rule on schemes to every request, redirects included.
type transport struct {
	guard *Guard
	next  *http.Transport
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	to := destination(request.URL)
	alias, exempt := t.guard.lookup(to)
	if scheme := request.URL.Scheme; scheme != "https" && (scheme != "http" || !exempt) {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, refuseScheme(request.URL.Host)
	}
	if alias == "" {
		return t.next.RoundTrip(request)
	}
	plain := request.Clone(request.Context())
	plain.URL.Scheme, plain.URL.Host = "http", net.JoinHostPort(to.host, to.port)
	response, err := t.next.RoundTrip(plain)
	if err == nil {
		response.Request = request
	}
	return response, err
}

func (t *transport) CloseIdleConnections() { t.next.CloseIdleConnections() }

type onRedirectKey struct{}

// OnRedirect has tell called with each redirect that a request with the returned context is about to follow.
func OnRedirect(ctx context.Context, tell func(next *http.Request)) context.Context {
	return context.WithValue(ctx, onRedirectKey{}, tell)
}

// checkRedirect is stricter than net/http, which lets credentials follow a
// redirect to a subdomain or to another port.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fault.New(fault.UpstreamFailed, "%s redirected more than %d times.", via[0].URL.Host, maxRedirects)
	}
	next.Header.Del("Referer")
	for _, earlier := range via {
		if !SameOrigin(earlier.URL, next.URL) {
			dropOriginHeaders(next)
		}
	}
	if tell, wanted := next.Context().Value(onRedirectKey{}).(func(*http.Request)); wanted {
		tell(next)
	}
	return nil
}

// SameOrigin reports whether two URLs share scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && destination(a) == destination(b)
}
