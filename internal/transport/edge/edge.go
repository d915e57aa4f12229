// Package edge is what every HTTP request passes first, in a server or a
// Lambda: an ID, a deadline, limits on size and memory, panic recovery and one log line.
package edge

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"runtime/debug"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/memory"
)

// Deadline covers all work on a request. API Gateway gives up at 30 seconds.
const Deadline = 28 * time.Second

// Edge wraps handlers.
type Edge struct {
	Log *slog.Logger
	// TrustedProxies are the networks whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// Ready runs before each request, which fails if it does.
	Ready func(context.Context) error
}

// Wrap returns next behind the edge. next gets a body that is already in memory.
func (e *Edge) Wrap(next http.Handler) http.Handler {
	room := newCeilings()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		started := time.Now()
		ctx, cancel := context.WithTimeout(r.Context(), Deadline)
		defer cancel()
		state := &request{id: RequestID(ctx), clientIP: clientIP(r, e.TrustedProxies), ceilings: room}
		if state.id == "" {
			state.id = rand.Text()[:16]
		}
		ctx = context.WithValue(ctx, requestKey{}, state)
		ctx, work := memory.Begin(ctx, Stranger(ctx))
		defer work.End()
		r = r.WithContext(ctx)
		answer := &recorder{ResponseWriter: w}
		answer.Header().Set("X-Request-Id", state.id)
		answer.Header().Set("X-Content-Type-Options", "nosniff")

		defer func() {
			if cause := recover(); cause != nil {
				answer.failure = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
				if answer.status == 0 {
					WriteError(answer, answer.failure)
				}
			}
			if answer.failure != nil || !state.logged.Load() {
				e.logRequest(r, answer, time.Since(started))
			}
		}()
		if !state.readBody(answer, r) {
			return
		}
		if err := e.Ready(r.Context()); err != nil {
			WriteError(answer, err)
			return
		}
		next.ServeHTTP(answer, r)
	})
}

// logRequest names the route and never the URL: paths and queries carry codes and links.
func (e *Edge) logRequest(r *http.Request, answer *recorder, took time.Duration) {
	level, status := slog.LevelInfo, max(answer.status, http.StatusOK)
	attrs := []slog.Attr{
		slog.String("route", r.Pattern),
		slog.Int("status", status),
		slog.Float64("durationMs", float64(took.Microseconds())/1000),
	}
	if answer.failure != nil {
		level, attrs = slog.LevelError, append(attrs, slog.String("error", answer.failure.Error()))
	}
	e.Log.LogAttrs(r.Context(), level, "request", attrs...)
}

// recorder notes what the log line needs.
type recorder struct {
	http.ResponseWriter
	status  int
	failure error
}

func (r *recorder) WriteHeader(status int) {
	if r.status == 0 {
		r.status = status
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(p []byte) (int, error) {
	if r.status == 0 {
		r.status = http.StatusOK
	}
	return r.ResponseWriter.Write(p)
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
