package relay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

type client struct {
	t      *testing.T
	socket *websocket.Conn
}

func dial(t *testing.T, r *sandboxtest.Relay) *client {
	t.Helper()
	socket, _, err := websocket.Dial(t.Context(), r.URL, nil) //nolint:bodyclose // The socket owns it.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.CloseNow() })
	return &client{t, socket}
}

func (c *client) send(format string, args ...any) {
	c.t.Helper()
	if err := c.socket.Write(c.t.Context(), websocket.MessageText, fmt.Appendf(nil, format, args...)); err != nil {
		c.t.Fatal(err)
	}
}

// expect reads the next frame, which must contain every part.
func (c *client) expect(parts ...string) (frame []json.RawMessage) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	_, text, err := c.socket.Read(ctx)
	if err != nil || json.Unmarshal(text, &frame) != nil {
		c.t.Fatalf("read %q: %v", text, err)
	}
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			c.t.Fatalf("want %q in %s", part, text)
		}
	}
	return frame
}

func signed(key *nostrkey.Secret, kind int, content string, tags ...nostr.Tag) *nostr.Event {
	event := &nostr.Event{Kind: kind, Content: content, Tags: tags, CreatedAt: nostr.Now()}
	key.Sign(event)
	return event
}

func TestForwardsGenuineEventsAndKeepsReplaceableOnes(t *testing.T) {
	r, key := sandboxtest.NewRelay(t), nostrkey.Generate()
	author, reader := dial(t, r), dial(t, r)
	for _, event := range []*nostr.Event{signed(key, 13194, "old"), signed(key, 13194, "new"), signed(key, 23195, "gone")} {
		author.send(`["EVENT",%s]`, event)
		author.expect("OK", "true")
	}
	// OK comes before the forwarding, and the answer to a later frame after it.
	author.send(`[]`)
	author.expect("NOTICE")
	reader.send(`["REQ","s",{"authors":[%q]}]`, key.Public())
	reader.expect("EVENT", "new")
	reader.expect("EOSE")

	altered := signed(key, 23195, "genuine")
	altered.Content = "altered"
	author.send(`["EVENT",%s]`, altered)
	author.expect("OK", "false", "invalid:")
	for _, garbage := range []string{`{`, `[]`, `["EVENT",7]`, `["REQ","s",7]`, `["COUNT","s"]`} {
		author.send("%s", garbage)
		author.expect("NOTICE")
	}
	author.send(`["EVENT",%s]`, signed(key, 23195, "live"))
	reader.expect("EVENT", "live")
}

func TestTakesOnlyTheAnswerToItsOwnChallenge(t *testing.T) {
	r, key := sandboxtest.NewRelay(t), nostrkey.Generate()
	r.SetFaults(relay.Faults{AuthToPublish: true})
	c := dial(t, r)
	challenge := strings.Trim(string(c.expect("AUTH")[1]), `"`)

	c.send(`["AUTH",%s]`, signed(key, 22242, "", nostr.Tag{"relay", r.URL}, nostr.Tag{"challenge", "another"}))
	c.expect("OK", "false")
	c.send(`["EVENT",%s]`, signed(key, 1, "hello"))
	c.expect("AUTH")
	c.expect("OK", "false", "auth-required:")

	c.send(`["AUTH",%s]`, signed(key, 22242, "", nostr.Tag{"relay", r.URL}, nostr.Tag{"challenge", challenge}))
	c.expect("OK", "true")
	c.send(`["EVENT",%s]`, signed(key, 1, "hello"))
	c.expect("OK", "true")
}

// Tests of a client mean little unless the faults really reach it.
func TestForgeriesAndRepeatsReachTheSubscriber(t *testing.T) {
	r, key := sandboxtest.NewRelay(t), nostrkey.Generate()
	r.Publish(signed(key, 23195, "earlier", nostr.Tag{"e", "first"}))
	c := dial(t, r)
	c.send(`["REQ","s",{"authors":[%q],"#e":["second"]}]`, key.Public())
	c.expect("EOSE")

	r.SetFaults(relay.Faults{Forge: true, Repeat: 1})
	r.Publish(signed(key, 23195, "later", nostr.Tag{"e", "second"}))
	for range 5 {
		var forged nostr.Event
		if err := json.Unmarshal(c.expect("earlier")[2], &forged); err != nil {
			t.Fatal(err)
		}
		if nostrkey.Verify(&forged) && forged.PubKey == key.Public() && nostrkey.Tag(&forged, "e") == "second" {
			t.Errorf("no check could tell this from the real reply: %s", &forged)
		}
	}
	c.expect("later")
	c.expect("later")
}
