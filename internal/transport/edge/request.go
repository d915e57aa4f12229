package edge

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

type requestKey struct{}

// request is what the edge knows of a request, kept in its context.
type request struct {
	id, clientIP string
	logged       atomic.Bool
	ceilings
	// decodedBytes is what the body may take once it is decoded.
	decodedBytes int
}

func requestOf(ctx context.Context) *request {
	if state, ok := ctx.Value(requestKey{}).(*request); ok {
		return state
	}
	return new(request)
}

// MarkLogged says that the request has a log line of its own, so the edge adds
// one only if it fails.
func MarkLogged(ctx context.Context) { requestOf(ctx).logged.Store(true) }

// RequestID returns the ID that the request's log lines and answer carry.
func RequestID(ctx context.Context) string { return requestOf(ctx).id }

// WithRequestID lets a gateway or a scheduler supply the ID that it logs itself.
func WithRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestKey{}, &request{id: id})
}

// ClientIP names the caller for rate limits: an IPv4 address, or the /64 of an
// IPv6 one, since a single subscriber has all of that to choose from.
func ClientIP(ctx context.Context) string { return requestOf(ctx).clientIP }

// clientIP walks X-Forwarded-For from the right, for as long as the hop that
// wrote an entry is trusted. Whatever lies further left is the client's own text.
func clientIP(r *http.Request, proxies []netip.Prefix) string {
	client := parseHop(r.RemoteAddr)
	trusted := func(network netip.Prefix) bool { return network.Contains(client) }
	forwarded := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	for slices.ContainsFunc(proxies, trusted) {
		comma := strings.LastIndexByte(forwarded, ',')
		hop := parseHop(forwarded[comma+1:])
		if !hop.IsValid() {
			break
		}
		client, forwarded = hop, forwarded[:max(comma, 0)]
	}
	if client.Is6() {
		return netip.PrefixFrom(client, 64).Masked().String()
	}
	return client.String()
}

// parseHop reads an address with or without a port.
func parseHop(text string) netip.Addr {
	text = strings.TrimSpace(text)
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return addr.Unmap().WithZone("")
}

// NewLogger returns a logger of redacted JSON lines. A line logged with a
// request's context carries its requestId.
func NewLogger(w io.Writer, level slog.Leveler) *slog.Logger {
	return slog.New(requestIDHandler{redact.NewHandler(w, level)})
}

type requestIDHandler struct{ slog.Handler }

func (h requestIDHandler) Handle(ctx context.Context, record slog.Record) error {
	if id := RequestID(ctx); id != "" {
		record.AddAttrs(slog.String("requestId", id))
	}
	return h.Handler.Handle(ctx, record)
}

func (h requestIDHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return requestIDHandler{h.Handler.WithAttrs(attrs)}
}

func (h requestIDHandler) WithGroup(name string) slog.Handler {
	return requestIDHandler{h.Handler.WithGroup(name)}
}
