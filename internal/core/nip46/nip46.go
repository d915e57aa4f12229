// Package nip46 has a remote signer sign one event for a page. The page holds
// the relay sockets and carries frames, and this package does the cryptography.
// Between calls all state travels with the page, sealed.
package nip46

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	messageKind      = 24133
	sealedFor        = "nip46"
	sessionLifetime  = 10 * time.Minute
	maxTemplateBytes = 2048
)

// DefaultRelays are where a signer that scans the link is asked to answer.
var DefaultRelays = []string{"wss://relay.nsec.app", "wss://relay.primal.net", "wss://nos.lol"}

var (
	permission   = fmt.Sprintf("sign_event:%d", signin.HTTPAuthKind)
	errNoSession = fault.New(fault.InvalidArgument, "The wait for your signer has ended. Start again.")
)

// Service talks to remote signers.
type Service struct {
	Tokens token.Signer
	Now    func() time.Time
	// Relays are named in the link.
	Relays []string
}

// Step tells the page what to do next.
type Step struct {
	// State goes with the next frame.
	State string `json:"state"`
	// Relays are the sockets to open, and Subscribe is what to send whenever one opens.
	Relays    []string `json:"relays,omitempty"`
	Subscribe string   `json:"subscribe,omitempty"`
	// Send is frames for every relay.
	Send []string `json:"send,omitempty"`
	// Link is for the signer to scan or open.
	Link string `json:"link,omitempty"`
	// AuthURL is a page where the signer wants the person to confirm.
	AuthURL string `json:"authUrl,omitempty"`
	// Event is the signed event, and the end.
	Event json.RawMessage `json:"event,omitempty"`
}

// session is one conversation, under a key that is used for nothing else.
type session struct {
	Key string `json:"key"`
	// Secret is what a signer must echo to show that it read the link.
	Secret string `json:"secret,omitempty"`
	// Signer is empty until one has.
	Signer    string          `json:"signer,omitempty"`
	Cipher    nostrkey.Cipher `json:"cipher"`
	RequestID string          `json:"requestId,omitempty"`
	Signing   bool            `json:"signing,omitempty"`
	Template  template        `json:"template"`
	ExpiresAt time.Time       `json:"expiresAt"`
}

// template is an unsigned event.
type template struct {
	Kind      int        `json:"kind"`
	Content   string     `json:"content"`
	Tags      nostr.Tags `json:"tags"`
	CreatedAt int64      `json:"created_at"`
}

// Start begins with the signer that bunkerURI names or, given none, with a link
// for any signer. unsigned is one of package account's events.
func (s *Service) Start(bunkerURI string, unsigned json.RawMessage) (Step, error) {
	key := nostrkey.Generate()
	state := session{Key: key.Reveal(), Cipher: nostrkey.NIP44, ExpiresAt: s.Now().Add(sessionLifetime)}
	if len(unsigned) > maxTemplateBytes || json.Unmarshal(unsigned, &state.Template) != nil || state.Template.Kind != signin.HTTPAuthKind {
		return Step{}, fault.New(fault.InvalidArgument, "The event to sign must be a short one of kind %d.", signin.HTTPAuthKind)
	}
	step := Step{Subscribe: encode([]any{"REQ", "satchel", map[string]any{"kinds": []int{messageKind}, "#p": []string{key.Public()}}})}
	bunker, given, err := parseBunker(bunkerURI)
	if err != nil {
		return Step{}, err
	}
	if given {
		state.Signer, step.Relays = bunker.signer, bunker.relays
		if step.Send, err = s.ask(&state, key, "connect", bunker.signer, bunker.secret, permission); err != nil {
			return Step{}, err
		}
	} else {
		state.Secret = rand.Text()
		step.Relays, step.Link = s.Relays, s.link(key.Public(), state.Secret)
	}
	step.State = s.seal(state)
	return step, nil
}

// Advance takes a frame from a relay. Anyone can write to a relay, so a frame
// that is not the awaited answer changes nothing.
func (s *Service) Advance(sealed, frame string) (Step, error) {
	state, key, err := s.open(sealed)
	if err != nil {
		return Step{}, err
	}
	unchanged := Step{State: sealed}
	answer, ok := readAnswer(frame, key, state.Signer)
	switch {
	case !ok:
		return unchanged, nil
	case state.Signer == "":
		if answer.Result != state.Secret {
			return unchanged, nil
		}
	case answer.ID != state.RequestID:
		return unchanged, nil
	case answer.Result == "auth_url":
		unchanged.AuthURL, err = answer.authURL()
		return unchanged, err
	case answer.Error != "":
		return Step{}, answer.refusal()
	case state.Signing:
		unchanged.Event, err = answer.signedEvent(state.Template)
		return unchanged, err
	}
	state.Signer, state.Cipher, state.Signing = answer.author, answer.cipher, true
	state.Template.CreatedAt = s.Now().Unix() // Connecting may have taken minutes.
	send, err := s.ask(&state, key, "sign_event", encode(state.Template))
	return Step{State: s.seal(state), Send: send}, err
}

// ask returns the frame of a request, and makes the session await its answer.
func (s *Service) ask(state *session, key *nostrkey.Secret, method string, params ...string) ([]string, error) {
	conversation, err := key.Conversation(state.Signer)
	if err != nil {
		return nil, err
	}
	state.RequestID = rand.Text()
	content, err := conversation.Encrypt(state.Cipher, encode(map[string]any{"id": state.RequestID, "method": method, "params": params}))
	if err != nil {
		return nil, err
	}
	event := nostr.Event{Kind: messageKind, CreatedAt: nostr.Timestamp(s.Now().Unix()), Tags: nostr.Tags{{"p", state.Signer}}, Content: content}
	key.Sign(&event)
	return []string{encode([]any{"EVENT", event})}, nil
}

func (s *Service) seal(state session) string {
	return base64.RawURLEncoding.EncodeToString(s.Tokens.Keys.Seal([]byte(encode(state)), sealedFor, s.Tokens.Endpoint))
}

func (s *Service) open(text string) (session, *nostrkey.Secret, error) {
	var state session
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // What is garbled does not open.
	plain, err := s.Tokens.Keys.Open(sealed, sealedFor, s.Tokens.Endpoint)
	if err != nil || json.Unmarshal(plain, &state) != nil || !s.Now().Before(state.ExpiresAt) {
		return state, nil, errNoSession
	}
	key, err := nostrkey.ParseSecret(state.Key)
	return state, key, err
}

func encode(value any) string {
	text, _ := json.Marshal(value) // Only strings, numbers and times are given.
	return string(text)
}
