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

// refusalError means that the instance rejected a request before it acted on it.
type refusalError struct {
	status  int
	Problem edge.Problem `json:"error"`
}

func (r *refusalError) Error() string { return r.Problem.Message }

// upstream is one MCP endpoint of the instance.
type upstream struct {
	url  string
	http *http.Client

	mu      sync.Mutex
	session *mcp.ClientSession
}

func newUpstream(url string, client *http.Client) *upstream {
	traced := *client
	traced.Transport = tracingTransport{client.Transport}
	return &upstream{url: url, http: &traced}
}

// sessionRequest is one request on a session.
type sessionRequest func(context.Context, *mcp.ClientSession) error

// do runs act once, with token if there is one. Its error is a *refusalError, the
// instance's own *jsonrpc.Error, or errUnanswered. Any other error
// means that nothing was sent.
func (u *upstream) do(ctx context.Context, token string, act sessionRequest) error {
	session, err := u.connect(ctx, token)
	if err != nil {
		return err
	}
	trace := &requestTrace{token: token}
	err = trace.run(ctx, func(ctx context.Context) error { return act(ctx, session) })
	if err == nil || trace.refusal.Load() != nil || !trace.sent.Load() {
		return err
	}
	if rejected, ok := errors.AsType[*jsonrpc.Error](err); ok && trace.answered.Load() {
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
	err := (&requestTrace{token: token}).run(ctx, func(ctx context.Context) (err error) {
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
		_ = session.Close() // The instance has no sessions to end.
	}
	u.http.CloseIdleConnections()
}

// requestTrace gives tracingTransport the token for a request, and records what
// happened to the request at the HTTP level.
type requestTrace struct {
	token          string
	sent, answered atomic.Bool
	refusal        atomic.Pointer[refusalError]
	failure        atomic.Pointer[error]
}

type requestTraceKey struct{}

// run makes the request. If it fails at the HTTP level, run returns that error,
// whose type the SDK would lose.
func (t *requestTrace) run(ctx context.Context, request func(context.Context) error) error {
	err := request(context.WithValue(ctx, requestTraceKey{}, t))
	if refused := t.refusal.Load(); err != nil && refused != nil {
		return refused
	}
	if failure := t.failure.Load(); err != nil && failure != nil {
		return *failure
	}
	return err
}

type tracingTransport struct{ next http.RoundTripper }

func (w tracingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	t, ok := request.Context().Value(requestTraceKey{}).(*requestTrace)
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
		err = t.checkResponse(response)
	}
	if err != nil {
		t.failure.Store(&err)
		return nil, err
	}
	t.answered.Store(true)
	return response, nil
}

// checkResponse turns a response that is not JSON-RPC into an error. Only a 4xx
// or the instance's own 503 shows that nothing ran: a gateway's 5xx may come mid-payment.
func (t *requestTrace) checkResponse(response *http.Response) error {
	status := response.StatusCode
	if status < http.StatusMultipleChoices || status == http.StatusBadRequest {
		return nil
	}
	defer response.Body.Close()
	refused := &refusalError{status: status}
	err := json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(refused)
	if err != nil || refused.Problem.Code == "" || status >= http.StatusInternalServerError && status != http.StatusServiceUnavailable {
		t.sent.Store(status >= http.StatusInternalServerError)
		return errors.New("it answered " + response.Status)
	}
	t.refusal.Store(refused)
	return refused
}
