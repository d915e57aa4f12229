package nip46_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/nip46"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// signer plays a remote signer, whose own key is not its user's.
type signer struct {
	*identitytest.World
	t         *testing.T
	service   *nip46.Service
	key, user *nostrkey.Secret
	cipher    nostrkey.Cipher
	app       string
	state     string
}

type request struct {
	ID, Method string
	Params     []string
}

func newSigner(t *testing.T) *signer {
	t.Parallel()
	w := identitytest.New(t, storetest.NewMemory())
	service := &nip46.Service{Tokens: w.SignIns.Tokens, Now: w.Now, Relays: []string{"wss://relay.example"}}
	return &signer{World: w, t: t, service: service, key: nostrkey.Generate(), user: nostrkey.Generate(), cipher: nostrkey.NIP44}
}

func (s *signer) start(bunkerURI string) nip46.Step {
	step, err := s.service.Start(bunkerURI, s.SignIns.SignInEvent())
	s.Must(err)
	s.state = step.State
	return step
}

func (s *signer) read(step nip46.Step) (r request) {
	s.t.Helper()
	if len(step.Send) != 1 {
		s.t.Fatalf("the step has no request: %+v", step)
	}
	var event nostr.Event
	s.Must(json.Unmarshal([]byte(step.Send[0]), &[]any{new(string), &event}))
	if !nostrkey.Verify(&event) || event.Kind != 24133 || nostrkey.Tag(&event, "p") != s.key.Public() || nostrkey.CipherOf(event.Content) != s.cipher {
		s.t.Fatalf("the request is %v", event)
	}
	s.app = event.PubKey
	conversation, err := s.key.Conversation(s.app)
	s.Must(err)
	plain, err := conversation.Decrypt(event.Content)
	s.Must(errors.Join(err, json.Unmarshal([]byte(plain), &r)))
	return r
}

func (s *signer) answerAs(author *nostrkey.Secret, id, result, problem string) (nip46.Step, error) {
	conversation, err := author.Conversation(s.app)
	s.Must(err)
	content, err := conversation.Encrypt(s.cipher, fmt.Sprintf(`{"id":%q,"result":%q,"error":%q}`, id, result, problem))
	s.Must(err)
	event := nostr.Event{Kind: 24133, Tags: nostr.Tags{{"p", s.app}}, Content: content}
	author.Sign(&event)
	return s.service.Advance(s.state, `["EVENT","satchel",`+event.String()+`]`)
}

func (s *signer) answer(id, result, problem string) nip46.Step {
	step, err := s.answerAs(s.key, id, result, problem)
	s.Must(err)
	s.state = step.State
	return step
}

func (s *signer) ignored(step nip46.Step, err error) {
	s.t.Helper()
	if err != nil || !reflect.DeepEqual(step, nip46.Step{State: s.state}) {
		s.t.Fatalf("a stray frame gave %+v (%v)", step, err)
	}
}

func (s *signer) signIn(r request) {
	s.t.Helper()
	done := s.answer(r.ID, string(identitytest.Sign(s.user, json.RawMessage(r.Params[0]))), "")
	signedIn, err := s.SignIns.SignInNostr(s.t.Context(), identitytest.Header(done.Event), nil, "")
	if s.Must(err); r.Method != "sign_event" || s.Account(signedIn.Actor.AccountID).Value.Pubkey != s.user.Public() {
		s.t.Fatalf("%s did not sign the user in", r.Method)
	}
}

func TestSigningInByLink(t *testing.T) {
	s := newSigner(t)
	s.cipher = nostrkey.NIP04 // An older signer is answered in kind.
	step := s.start("")
	link, err := url.Parse(step.Link)
	s.Must(err)
	if s.app = link.Host; link.Scheme != "nostrconnect" || link.Query().Get("relay") != step.Relays[0] || !strings.Contains(step.Subscribe, s.app) {
		t.Fatalf("the first step is %+v", step)
	}
	s.ignored(s.answerAs(nostrkey.Generate(), "1", "ack", ""))
	for _, frame := range []string{"", "[]", `["EOSE","satchel"]`, `["EVENT","satchel",{"kind":24133}]`, `["EVENT",1,null]`} {
		s.ignored(s.service.Advance(s.state, frame))
	}
	s.Advance(8 * time.Minute)
	r := s.read(s.answer("1", link.Query().Get("secret"), ""))
	s.ignored(s.answerAs(s.key, "1", link.Query().Get("secret"), "")) // The same answer, from a second relay.
	s.signIn(r)
}

func TestSigningInByBunkerURI(t *testing.T) {
	s := newSigner(t)
	step := s.start(" BUNKER://" + s.key.Public() + "?relay=wss%3A%2F%2Fone.example&relay=wss://two.example&relay=javascript:x&secret=a+b\n")
	connect := s.read(step)
	if !slices.Equal(step.Relays, []string{"wss://one.example", "wss://two.example"}) || !slices.Equal(connect.Params, []string{s.key.Public(), "a+b", "sign_event:27235"}) {
		t.Fatalf("%q are asked %+v", step.Relays, connect)
	}
	s.ignored(s.answerAs(nostrkey.Generate(), connect.ID, "ack", ""))
	if step := s.answer(connect.ID, "auth_url", "https://signer.example/confirm"); step.AuthURL != "https://signer.example/confirm" {
		t.Fatalf("the step is %+v", step)
	}
	_, err := s.answerAs(s.key, connect.ID, "auth_url", "javascript:alert(1)")
	s.Refused(err, fault.UpstreamFailed, "not a web page")

	r := s.read(s.answer(connect.ID, "ack", ""))
	_, err = s.answerAs(s.key, r.ID, "", "user said no")
	s.Refused(err, fault.Forbidden, "user said no")
	_, err = s.answerAs(s.key, r.ID, string(identitytest.Sign(s.user, s.SignIns.ProofEvent("other"))), "")
	s.Refused(err, fault.UpstreamFailed, "did not return the event")
	s.signIn(r)

	s.Advance(10 * time.Minute)
	_, err = s.answerAs(s.key, r.ID, "ack", "")
	s.Refused(err, fault.InvalidArgument, "Start again")
}

func TestBadStarts(t *testing.T) {
	s := newSigner(t)
	for uri, words := range map[string]string{"nsec1abc": "Never paste a secret key", "bunker://zz?relay=wss://a.example": "The key", "bunker://" + s.key.Public(): "no relay"} {
		_, err := s.service.Start(uri, s.SignIns.SignInEvent())
		s.Refused(err, fault.InvalidArgument, words)
	}
	_, err := s.service.Start("", json.RawMessage(`{"kind":1}`))
	s.Refused(err, fault.InvalidArgument, "kind 27235")
}
