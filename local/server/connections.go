package server

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/memory"
)

const (
	// Connections past this many wait in the system's queue, not in memory.
	maxConnections = 600
	// evictAfter is how long a connection may go without a request while others wait.
	evictAfter = time.Second

	// A header takes its own bytes, and headerLineBytes for each line once it is
	// parsed. Past smallHeaderBytes, it waits for one of a few places.
	headerLineBytes  = 100
	smallHeaderBytes = 16 << 10
)

// boundedListener bounds what connections hold before a handler sees their requests.
type boundedListener struct {
	net.Listener
	places       chan struct{}
	largeHeaders *memory.Ceiling

	mu sync.Mutex
	// waiting is since when each connection has been without a whole request.
	waiting map[*boundedConn]time.Time
}

func newBoundedListener(inner net.Listener, connections int) *boundedListener {
	return &boundedListener{
		Listener: inner, places: make(chan struct{}, connections), waiting: map[*boundedConn]time.Time{},
		largeHeaders: memory.NewCeiling(memory.Limits{Total: 8, Share: 4, Wait: readTimeout / 2}),
	}
}

// Accept makes room, if it must, by closing the connection that has waited longest.
func (l *boundedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for {
		if len(l.places) == cap(l.places) {
			l.evict()
		}
		select {
		case l.places <- struct{}{}:
			return &boundedConn{Conn: conn, listener: l}, nil
		case <-time.After(evictAfter / 10):
		}
	}
}

func (l *boundedListener) evict() {
	var oldest *boundedConn
	before := time.Now().Add(-evictAfter)
	l.mu.Lock()
	for conn, since := range l.waiting {
		if since.Before(before) {
			oldest, before = conn, since
		}
	}
	delete(l.waiting, oldest)
	l.mu.Unlock()
	if oldest != nil {
		_ = oldest.Close() // Its place is free either way.
	}
}

// attach sets up a server to report its connections' states.
func (l *boundedListener) attach(web *http.Server) {
	next := web.Handler
	web.ConnState = l.track
	web.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	web.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, _ := r.Context().Value(connKey{}).(*boundedConn)
		if r.Body == http.NoBody {
			l.arrived(c)
		} else {
			r = r.WithContext(r.Context()) // The server keeps the body that it made.
			r.Body = arrivingBody{r.Body, c}
		}
		next.ServeHTTP(w, r)
	})
}

type connKey struct{}

// arrivingBody keeps its connection among those that wait until it has been read.
type arrivingBody struct {
	io.ReadCloser
	conn *boundedConn
}

func (b arrivingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.conn.listener.arrived(b.conn)
	}
	return n, err
}

func (l *boundedListener) arrived(c *boundedConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.waiting, c)
}

// track is the server's ConnState hook. A connection is active once a header is whole.
func (l *boundedListener) track(conn net.Conn, state http.ConnState) {
	c := conn.(*boundedConn) //nolint:forcetypeassert // Accept made it.
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting[c] = time.Now()
	if state == http.StateClosed || state == http.StateHijacked {
		delete(l.waiting, c)
	}
	c.inHeader.Store(state == http.StateNew || state == http.StateIdle)
	if state != http.StateActive {
		c.headerBytes = 0
		if c.releaseHeader != nil {
			c.releaseHeader()
			c.releaseHeader = nil
		}
	}
}

type boundedConn struct {
	net.Conn
	listener *boundedListener
	closing  sync.Once
	inHeader atomic.Bool

	// Only the goroutine that reads headers uses these.
	headerBytes   int
	releaseHeader func()
}

func (c *boundedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.inHeader.Load() || err != nil || c.releaseHeader != nil {
		return n, err
	}
	if c.headerBytes += n + headerLineBytes*bytes.Count(p[:n], []byte("\n")); c.headerBytes > smallHeaderBytes {
		from := memory.Holder{Name: hostname(c.RemoteAddr().String())}
		if c.releaseHeader, err = c.listener.largeHeaders.Reserve(context.Background(), from, 1); err != nil {
			return 0, &net.OpError{Op: "read", Err: err} // The server then closes it without blaming the request.
		}
	}
	return n, nil
}

func (c *boundedConn) Close() error {
	c.closing.Do(func() { <-c.listener.places })
	return c.Conn.Close()
}
