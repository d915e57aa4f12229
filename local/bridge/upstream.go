package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

const maxRefusalBytes = 16 << 10

// errUnanswered means that a request may have reached the instance, and nothing
// says what became of it.
var errUnanswered = errors.New("the connection to the instance broke before it answered")

// refusal is the instance turning a request away before acting on it.
type refusal struct {
	status  int
	Problem edge.Problem `json:"error"`
}

func (r *refusal) Error() string { return r.Problem.Message }

// upstream is one MCP endpoint of the instance.
type upstream struct {
	url  string
	http *http.Client

	mu      sync.Mutex
	session *mcp.ClientSession
}

func newUpstream(url string, client *http.Client) *upstream {
	watched := *client
	watched.Transport = watcher{client.Transport}
	return &upstream{url: url, http: &watched}
}

// action is one request on a session.
type action func(context.Context, *mcp.ClientSession) error

// do runs act once, with token if there is one. Its error is a *refusal, the
// instance's own *jsonrpc.Error, errUnanswered, or else proof that nothing was sent.
func (u *upstream) do(ctx context.Context, token string, act action) error {
	session, err := u.connect(ctx, token)
	if err != nil {
		return err
	}
	trip := &trip{token: token}
	err = trip.run(ctx, func(ctx context.Context) error { return act(ctx, session) })
	if err == nil || trip.refusal.Load() != nil || !trip.sent.Load() {
		return err
	}
	if rejected, ok := errors.AsType[*jsonrpc.Error](err); ok && trip.answered.Load() {
		return rejected
	}
	return errUnanswered
}

func (u *upstream) connect(ctx context.Context, token string) (*mcp.ClientSession, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.session != nil {
		return u.session, nil
	}
	// With no elicitation declared, links come in results, where the bridge finds them.
	client := mcp.NewClient(&mcp.Implementation{Name: "satchel-bridge", Version: app.Version()}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	var session *mcp.ClientSession
	err := (&trip{token: token}).run(ctx, func(ctx context.Context) (err error) {
		session, err = client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: u.url, HTTPClient: u.http, DisableStandaloneSSE: true, MaxRetries: -1}, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	u.session = session
	go func() {
		_ = session.Wait() // However it ended, the next request starts another.
		u.mu.Lock()
		defer u.mu.Unlock()
		u.session = nil
	}()
	return session, nil
}

func (u *upstream) close() {
	u.mu.Lock()
	session := u.session
	u.mu.Unlock()
	if session != nil {
		_ = session.Close() // The instance keeps nothing of it.
	}
	u.http.CloseIdleConnections()
}

// trip carries a token down to HTTP, and what happened there back up.
type trip struct {
	token          string
	sent, answered atomic.Bool
	refusal        atomic.Pointer[refusal]
	failure        atomic.Pointer[error]
}

type tripKey struct{}

// run prefers what HTTP reported to the library's account of it.
func (t *trip) run(ctx context.Context, request func(context.Context) error) error {
	err := request(context.WithValue(ctx, tripKey{}, t))
	if refused := t.refusal.Load(); err != nil && refused != nil {
		return refused
	}
	if failure := t.failure.Load(); err != nil && failure != nil {
		return *failure
	}
	return err
}

type watcher struct{ next http.RoundTripper }

func (w watcher) RoundTrip(request *http.Request) (*http.Response, error) {
	t, ok := request.Context().Value(tripKey{}).(*trip)
	if !ok {
		return w.next.RoundTrip(request)
	}
	request = request.Clone(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { t.sent.Store(true) },
	}))
	if t.token != "" {
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := w.next.RoundTrip(request)
	if err == nil {
		err = t.judge(response)
	}
	if err != nil {
		t.failure.Store(&err)
		return nil, err
	}
	t.answered.Store(true)
	return response, nil
}

// judge turns an answer that is not JSON-RPC into an error. Only a 4xx or the
// instance's own 503 shows that nothing ran: a gateway's 5xx may come mid-payment.
func (t *trip) judge(response *http.Response) error {
	status := response.StatusCode
	if status < http.StatusMultipleChoices || status == http.StatusBadRequest {
		return nil
	}
	defer response.Body.Close()
	refused := &refusal{status: status}
	err := json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(refused)
	if err != nil || refused.Problem.Code == "" || status >= http.StatusInternalServerError && status != http.StatusServiceUnavailable {
		t.sent.Store(status >= http.StatusInternalServerError)
		return errors.New("it answered " + response.Status)
	}
	t.refusal.Store(refused)
	return refused
}
