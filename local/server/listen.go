package server

import (
	"context"
	"fmt"
	"net"

	"github.com/satchel-mcp/satchel/internal/app"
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
