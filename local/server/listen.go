package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// listen opens the port if no listener was given, and writes the port that is
// really in use into the settings, from which the endpoint defaults.
func (s *Server) listen(ctx context.Context, o *Options) (err error) {
	host, _, _ := net.SplitHostPort(o.Config.Addr)
	if o.Listener != nil {
		host, _, _ = net.SplitHostPort(o.Listener.Addr().String())
	} else if o.Listener, err = new(net.ListenConfig).Listen(ctx, "tcp", o.Config.Addr); err != nil {
		return app.BadSetting("addr", fmt.Errorf("%w. If another program has the port, stop it or choose another, as in --addr localhost:8081", err))
	}
	s.onClose(func() error {
		_ = o.Listener.Close() // Already closed, unless the start failed.
		return nil
	})
	s.Addr = o.Listener.Addr().String()
	_, port, _ := net.SplitHostPort(s.Addr)
	o.Config.Addr = net.JoinHostPort(host, port)
	return nil
}

// refuseRebinding keeps a web page from reaching a server that listens only on
// this computer, by pointing a DNS name of its own at it. Names under .invalid,
// such as the sandbox's relay, never resolve.
func (s *Server) refuseRebinding(next http.Handler) http.Handler {
	if !egress.Loopback(hostname(s.Addr)) {
		return next
	}
	_, endpointHost, _ := strings.Cut(s.URL, "://")
	own := hostname(endpointHost)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if host := hostname(r.Host); host != own && !egress.Loopback(host) && !strings.HasSuffix(host, ".invalid") {
			edge.WriteError(w, fault.New(fault.Forbidden, "This instance does not answer to that host name. To serve it through a tunnel or a proxy, start it with --endpoint and the public URL."))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func hostname(hostPort string) string { return strings.ToLower((&url.URL{Host: hostPort}).Hostname()) }
