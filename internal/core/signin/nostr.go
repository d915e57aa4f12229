package signin

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

// HTTPAuthKind is the kind of a NIP-98 event, the only one that Satchel asks people to sign.
const HTTPAuthKind = 27235

// The paths that take a NIP-98 header.
const (
	SignInPath   = "/api/sign-in"
	APITokenPath = "/api/jwt" //nolint:gosec // A path.
)

const (
	maxEventAge   = 5 * time.Minute
	maxEventAhead = time.Minute
)

var errEventUsed = fault.New(fault.Unauthenticated, "This Nostr event was already used. Sign a new one.")

// SignInEvent is the unsigned event that signs its author in.
func (s *Service) SignInEvent() json.RawMessage { return s.unsignedEvent(SignInPath, "") }

// unsignedEvent returns a NIP-98 event for a POST to path. Its nonce makes two events of
// the same second differ.
func (s *Service) unsignedEvent(path, content string, tags ...nostr.Tag) json.RawMessage {
	event, _ := json.Marshal(map[string]any{ // Strings and numbers always encode.
		"kind":       HTTPAuthKind,
		"created_at": s.Now().Unix(),
		"content":    content,
		"tags":       append(nostr.Tags{{"u", s.Tokens.Endpoint + path}, {"method", http.MethodPost}, {"nonce", rand.Text()}}, tags...),
	})
	return event
}

// verifyHeader checks the NIP-98 header of a POST to path.
func (s *Service) verifyHeader(authorization, path string, body []byte) (*nostr.Event, error) {
	scheme, encoded, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	if !strings.EqualFold(scheme, "Nostr") {
		return nil, fault.New(fault.Unauthenticated, `This needs a NIP-98 header: "Authorization: Nostr" and a signed event in base64.`)
	}
	text, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "", " ", "").Replace(encoded))
	if err != nil {
		return nil, fault.New(fault.Unauthenticated, "The Nostr event in the Authorization header is not in base64.")
	}
	event, err := s.verifyEvent(fault.Unauthenticated, text, path)
	if err != nil {
		return nil, err
	}
	if hash := nostrkey.Tag(event, "payload"); hash != "" && !strings.EqualFold(hash, token.Digest(string(body))) {
		return nil, fault.New(fault.Unauthenticated, "The Nostr event's payload tag is not the SHA-256 hash of the request's body.")
	}
	return event, nil
}

// verifyEvent parses and checks a recent NIP-98 event for a POST to path. Its errors have
// the given code.
func (s *Service) verifyEvent(code fault.Code, text []byte, path string) (*nostr.Event, error) {
	var event nostr.Event
	if untrusted.Unmarshal(text, &event) != nil {
		return nil, fault.New(code, "The Nostr event is not valid JSON of an event.")
	}
	url, now := s.Tokens.Endpoint+path, s.Now()
	switch {
	case event.Kind != HTTPAuthKind:
		return nil, fault.New(code, "The Nostr event must be of kind %d.", HTTPAuthKind)
	case nostrkey.Tag(&event, "u") != url:
		return nil, fault.New(code, "The Nostr event's u tag must be exactly %s.", url)
	case !strings.EqualFold(nostrkey.Tag(&event, "method"), http.MethodPost):
		return nil, fault.New(code, "The Nostr event's method tag must be POST.")
	case int64(event.CreatedAt) < now.Add(-maxEventAge).Unix():
		return nil, fault.New(code, "The Nostr event is more than five minutes old. Check this device's clock, and sign a new one.")
	case int64(event.CreatedAt) > now.Add(maxEventAhead).Unix():
		return nil, fault.New(code, "The Nostr event is dated in the future. Check this device's clock, and sign a new one.")
	case !nostrkey.Verify(&event):
		return nil, fault.New(code, "The Nostr event's ID or signature is wrong.")
	}
	return &event, nil
}

// useEvent returns the change that marks an event as used. It is keyed by signature, not
// ID, so a script may sign an identical event twice in one second. Only the key's holder
// can make a second signature.
func (s *Service) useEvent(ctx context.Context, event *nostr.Event) (store.Change, error) {
	return s.useOnce(ctx, strings.ToLower(event.Sig), event.CreatedAt.Time().Add(maxEventAge), errEventUsed)
}
