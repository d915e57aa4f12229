// Package notifytest has the loopback servers that notifications are sent to in tests.
package notifytest

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/notify"
)

// Hang is the status that keeps each request waiting until its sender gives up.
const Hang = -1

// Receiver is a webhook's server, or a push service.
type Receiver struct {
	URL, Host string
	// Status is what it answers: 204 at first.
	Status atomic.Int32

	mu       sync.Mutex
	requests []Request
}

// Request is one that a Receiver got.
type Request struct {
	Header http.Header
	Body   []byte
	// Status is what it was answered.
	Status int
}

// Event is a webhook's body.
type Event struct {
	ID              string `json:"-"`
	Type, Timestamp string
	Data            map[string]any
}

// NewReceiver listens until the test ends.
func NewReceiver(t testing.TB) *Receiver {
	t.Helper()
	r := new(Receiver)
	r.Status.Store(http.StatusNoContent)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		status := int(r.Status.Load())
		r.mu.Lock()
		r.requests = append(r.requests, Request{request.Header, body, status})
		r.mu.Unlock()
		if status == Hang {
			select {
			case <-request.Context().Done():
			case <-t.Context().Done():
			}
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	r.URL, r.Host = server.URL+"/hook", server.Listener.Addr().String()
	return r
}

// Requests returns all that came, oldest first.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Events returns the webhooks that it took, of one type or, given "", of all.
func (r *Receiver) Events(eventType string) (events []Event) {
	for _, request := range r.Requests() {
		e := Event{ID: request.Header.Get("webhook-id")}
		if json.Unmarshal(request.Body, &e) == nil && request.Status/100 == 2 && (eventType == "" || e.Type == eventType) {
			events = append(events, e)
		}
	}
	return events
}

// Subscribe returns a subscription whose push service is r, and its private key in base64url.
func (r *Receiver) Subscribe() (sub notify.Subscription, privateKey string) {
	key, _ := ecdh.P256().GenerateKey(rand.Reader) // It fails only with its source.
	auth, encode := make([]byte, 16), base64.RawURLEncoding.EncodeToString
	rand.Read(auth)
	return notify.Subscription{Endpoint: r.URL + "/" + rand.Text(), P256dh: encode(key.PublicKey().Bytes()), Auth: encode(auth)}, encode(key.Bytes())
}
