// Package server runs a whole instance in one process. `satchel serve`, the
// bridge's private sandbox, the demo and the end-to-end tests all start one here.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/mail/smtp"
	"github.com/satchel-mcp/satchel/internal/platform/store/bolt"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
	"github.com/satchel-mcp/satchel/local/sandbox"
)

const (
	readTimeout    = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// requestTimeout outlasts the slowest request, recording included.
	requestTimeout = edge.Deadline + 12*time.Second
)

// Options say what to start. Start makes whatever is left out from Config.
type Options struct {
	// Config starts from app.DefaultConfig. Port 0 in Addr picks a free one.
	Config   app.Config
	Listener net.Listener
	// Adapters that are given stay the caller's to close.
	app.Adapters
}

// Server is a running instance.
type Server struct {
	App *app.App
	// URL is the instance's endpoint, and Addr is where it listens.
	URL, Addr string
	// Sandbox is nil when the instance is live.
	Sandbox *sandbox.Sandbox

	// embedded is set when this server opened a bbolt file, and so locks it.
	embedded *bolt.Store
	failed   chan error
	// closers run last to first.
	closers []func() error
	closing sync.Once
}

// Start returns once the instance answers. ctx bounds only the start.
func Start(ctx context.Context, o Options) (_ *Server, err error) {
	s := &Server{failed: make(chan error, 1)}
	defer func() {
		if err != nil {
			_ = s.Close() // The first error is the one to act on.
		}
	}()
	if _, err := o.Config.Checked(); err != nil {
		return nil, err
	}
	if err := s.listen(ctx, &o); err != nil {
		return nil, err
	}
	if err := s.fillAdapters(ctx, &o); err != nil {
		return nil, err
	}
	storage, outbox := Storage(o.Config.Storage), new(sandbox.Outbox)
	if o.Mail == nil && o.Config.Sandbox() {
		o.Mail = outbox
	}
	if s.App, err = app.New(ctx, o.Config, o.Adapters); err != nil {
		return nil, storage.NamingKey(err)
	}
	if s.embedded != nil {
		if err := s.offerReads(ctx, storage, s.embedded); err != nil {
			return nil, err
		}
	}
	s.URL = s.App.Config.Endpoint
	routes := []func(*http.ServeMux){s.App.MCP, s.App.API, s.App.OAuth, s.App.Web}
	if o.Config.Sandbox() {
		s.Sandbox = sandbox.New(s.App, outbox, s.Addr)
		s.onClose(s.Sandbox.Close)
		routes = append(routes, s.Sandbox.Mount)
	}
	s.onClose(func() error {
		s.App.Relays.Close()
		return nil
	})
	s.deliverInBackground()
	s.runInBackground()
	s.serve(o.Listener, s.refuseRebinding(s.App.Handler(routes...)))
	return s, nil
}

func (s *Server) onClose(closer func() error) { s.closers = append(s.closers, closer) }

func (s *Server) fillAdapters(ctx context.Context, o *Options) (err error) {
	storage := Storage(o.Config.Storage)
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Mail == nil && o.Config.MailFrom != "" {
		if o.Config.SMTPURL == "" {
			return app.BadSetting("smtp-url", errors.New("it is missing, and --mail-from sends nothing without it"))
		}
		if o.Mail, err = smtp.New(o.Config.SMTPURL, o.Config.MailFrom); err != nil {
			return app.BadSetting("smtp-url", err)
		}
	}
	if o.Store == nil {
		opened, err := storage.OpenStore(ctx)
		if err != nil {
			return err
		}
		o.Store = opened
		s.onClose(opened.Close)
		s.embedded, _ = opened.(*bolt.Store)
	}
	if o.Keys == nil {
		o.Keys, err = storage.keysFor(ctx, o.Store, o.Now)
	}
	return err
}

// serve answers on listener until Close, which lets running requests finish.
func (s *Server) serve(listener net.Listener, handler http.Handler) {
	bounded := newBoundedListener(listener, maxConnections)
	web := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: readTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.App.Log.Handler(), slog.LevelWarn),
	}
	bounded.attach(web)
	go func() {
		if err := web.Serve(bounded); !errors.Is(err, http.ErrServerClosed) {
			select {
			case s.failed <- err:
			default:
			}
		}
	}()
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		return web.Shutdown(ctx)
	})
}

// Failed delivers the error if the server stops listening by itself.
func (s *Server) Failed() <-chan error { return s.failed }

// Close takes no more requests, waits until those in flight are answered and
// their payments recorded, and then releases everything.
func (s *Server) Close() (err error) {
	s.closing.Do(func() {
		for _, closer := range slices.Backward(s.closers) {
			err = errors.Join(err, closer())
		}
	})
	return err
}
