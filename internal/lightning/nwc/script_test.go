package nwc

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

// script is a wallet that answers reads with a balance, and leaves payments to
// the test.
type script struct {
	key, client  *nostrkey.Secret
	conversation *nostrkey.Conversation
	uri          string
	payments     chan *nostr.Event
}

func newScript(t *testing.T, r *sandboxtest.Relay) *script {
	t.Helper()
	s := &script{key: nostrkey.Generate(), client: nostrkey.Generate(), payments: make(chan *nostr.Event, 10)}
	s.conversation = must[*nostrkey.Conversation](t)(s.key.Conversation(s.client.Public()))
	s.uri = Connection{Wallet: s.key.Public(), Relays: []string{r.URL}, Secret: s.client}.Reveal()
	r.Attach(s.key.Public(), func(request *nostr.Event) {
		if content, _ := s.conversation.Decrypt(request.Content); strings.Contains(content, MethodPayInvoice) {
			s.payments <- request
		} else {
			go r.Publish(s.reply(request, `{"result":{"balance":1}}`))
		}
	})
	return s
}

// reply signs after the changes, so that only they can be the reason to skip it.
func (s *script) reply(request *nostr.Event, content string, changes ...func(*nostr.Event)) *nostr.Event {
	encrypted, _ := s.conversation.Encrypt(nostrkey.NIP44, content)
	event := &nostr.Event{Kind: KindReply, Content: encrypted, Tags: nostr.Tags{{"p", request.PubKey}, {"e", request.ID}}}
	for _, change := range changes {
		change(event)
	}
	s.key.Sign(event)
	return event
}

// A relay applies the filter to what it forwards, so these go straight to the
// link, as from one that does not.
func TestOnlyTheWalletsOwnReplyCounts(t *testing.T) {
	f := newFixture(t, 1)
	s := newScript(t, f.world.Relay)
	f.remote.URI = s.uri
	exchange, _ := f.prepare()
	f.send(exchange)
	request := <-s.payments

	const lie = `{"error":{"code":"INSUFFICIENT_BALANCE"}}`
	wrongID, wrongSignature, wrongAuthor := s.reply(request, lie), s.reply(request, lie), s.reply(request, lie)
	wrongID.ID, wrongSignature.Sig = request.ID, request.Sig
	s.client.Sign(wrongAuthor)
	for _, event := range []*nostr.Event{
		wrongID, wrongSignature, wrongAuthor,
		s.reply(request, lie, func(e *nostr.Event) { e.Kind = KindRequest }),
		s.reply(request, lie, func(e *nostr.Event) { e.Tags[1][1] = strings.Repeat("0", 64) }),
		s.reply(request, lie, func(e *nostr.Event) { e.Tags = nostr.Tags{{}, {"e"}} }),
		s.reply(request, lie, func(e *nostr.Event) { e.Content = strings.Repeat("\n", 132) }),
		s.reply(request, "not JSON"),
		// The real one, in the other cipher, with the secret echoed.
		s.reply(request, "", func(e *nostr.Event) {
			e.Content, _ = s.conversation.Encrypt(nostrkey.NIP04, `{"error":{"code":"OTHER","message":"key `+s.client.Reveal()+`"}}`)
		}),
	} {
		f.wallet().Link.(*link).receive(event)
	}
	if reply := must[Reply](t)(exchange.Await(within(t, long))); reply.Error.Error() != "OTHER: key [redacted]" {
		t.Errorf("got %v", reply.Error)
	}
}

func TestALargeReplyIsRead(t *testing.T) {
	f := newFixture(t, 1)
	s := newScript(t, f.world.Relay)
	f.remote.URI = s.uri
	exchange, _ := f.prepare()
	f.send(exchange)
	result := `"` + strings.Repeat("a", 65_000) + `"`
	f.world.Relay.Publish(s.reply(<-s.payments, `{"result":`+result+`}`))
	if reply := must[Reply](t)(exchange.Await(within(t, long))); string(reply.Result) != result {
		t.Errorf("got %d bytes", len(reply.Result))
	}
}

func TestAListenerAsksForAReplyThatTheRelayKept(t *testing.T) {
	t.Parallel()
	s := newScript(t, sandboxtest.NewRelay(t))
	request := &nostr.Event{ID: strings.Repeat("1", 64)}
	closed := make(chan string, 2)
	keeper := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		for err == nil {
			var data []byte
			_, data, err = conn.Read(r.Context())
			var parts []any
			switch _ = json.Unmarshal(data, &parts); {
			case len(parts) == 2:
				closed <- parts[1].(string)
			case strings.Contains(string(data), `"#e":["`+request.ID):
				_ = conn.Write(r.Context(), websocket.MessageText, frame("EVENT", parts[1], s.reply(request, `{"result":1}`)))
				fallthrough
			case len(parts) > 2:
				_ = conn.Write(r.Context(), websocket.MessageText, frame("EOSE", parts[1]))
			}
		}
	}))
	t.Cleanup(keeper.Close)
	uri := Connection{Wallet: s.key.Public(), Relays: []string{"ws://" + keeper.Listener.Addr().String()}, Secret: s.client}.Reveal()
	wallet := must[*Wallet](t)(newPool(t).Open(uri, Dialect{Cipher: nostrkey.NIP44}))
	for _, socket := range []string{"new", "kept"} {
		listener := wallet.Link.Listen(request.ID)
		if reply, err := listener.Await(within(t, long)); string(reply.Result) != "1" {
			t.Fatalf("on a %s socket: got %s, %v", socket, reply.Result, err)
		}
		listener.Close()
		if id := <-closed; id == mainSubscription {
			t.Error("the wrong subscription was closed")
		}
	}
}
