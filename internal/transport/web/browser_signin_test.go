//go:build integration

package web_test

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"
	"github.com/nbd-wtf/go-nostr/nip44"
	"github.com/nbd-wtf/go-nostr/nip46"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// remoteSigner is go-nostr's NIP-46 signer, on a socket to the world's relay.
type remoteSigner struct {
	t                     *testing.T
	secret, public, relay string
	socket                *websocket.Conn
}

func startSigner(t *testing.T, in *e2e.Instance) *remoteSigner {
	t.Helper()
	s := &remoteSigner{t: t, secret: nostr.GeneratePrivateKey(), relay: in.World.Relay.URL}
	s.public, _ = nostr.GetPublicKey(s.secret)
	var err error
	s.socket, _, err = websocket.Dial(t.Context(), s.relay, nil) //nolint:bodyclose // The socket owns it.
	check(t, err)
	t.Cleanup(func() { _ = s.socket.CloseNow() })
	check(t, wsjson.Write(t.Context(), s.socket, []any{"REQ", "signer", e2e.Args{"#p": []string{s.public}}}))
	_, _, err = s.socket.Read(t.Context()) // EOSE
	check(t, err)

	go func() {
		signer := nip46.NewStaticKeySigner(s.secret)
		for {
			_, frame, err := s.socket.Read(t.Context())
			if err != nil {
				return
			}
			if request, ok := nostr.ParseMessage(frame).(*nostr.EventEnvelope); ok {
				if _, _, answer, err := signer.HandleRequest(&request.Event); err == nil {
					_ = wsjson.Write(t.Context(), s.socket, []any{"EVENT", answer})
				}
			}
		}
	}()
	return s
}

// scan reads the link in the open dialog, and answers it as a signer app does.
func (s *remoteSigner) scan(b *tab) {
	s.t.Helper()
	b.see("Waiting for your signer")
	href, err := b.find("a", "Open my signer").Attribute("href")
	check(s.t, err)
	link, err := url.Parse(*href)
	if err != nil || link.Scheme != "nostrconnect" || link.Query().Get("relay") != s.relay {
		s.t.Fatalf("the link is %s (%v)", *href, err)
	}
	conversation, err := nip44.GenerateConversationKey(link.Host, s.secret)
	check(s.t, err)
	plain, _ := json.Marshal(e2e.Args{"id": "connect", "result": link.Query().Get("secret")})
	answer := nostr.Event{Kind: nostr.KindNostrConnect, CreatedAt: nostr.Now(), Tags: nostr.Tags{{"p", link.Host}}}
	answer.Content, err = nip44.Encrypt(string(plain), conversation)
	check(s.t, err)
	check(s.t, answer.Sign(s.secret))
	check(s.t, wsjson.Write(s.t.Context(), s.socket, []any{"EVENT", answer}))
}

func (s *remoteSigner) name() string {
	npub, _ := nip19.EncodePublicKey(s.public)
	return page.Short(npub)
}

func TestBrowserSignsInWithARemoteSigner(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	signer := startSigner(t, in)
	b := openTab(t, in)

	b.open("/wallet/account")
	b.checkLayout("sign-in")
	b.press("Extension")
	b.see("No Nostr extension was found")
	_, err := b.page.Eval(`() => {
		window.dialled = 0;
		window.WebSocket = new Proxy(WebSocket, { construct: (Real, args) => (window.dialled++, new Real(...args)) });
	}`)
	check(t, err)
	wantSockets := func(want int) {
		t.Helper()
		if dialled, err := b.page.Eval(`() => window.dialled`); err != nil || dialled.Value.Int() != want {
			t.Fatalf("the page opened %v sockets (%v), want %d", dialled, err, want)
		}
	}
	b.press("Signer app")
	b.press("Cancel")
	b.press("Signer app")
	b.checkLayout("signer-choice")
	b.fill("bunker", "https://not-a-bunker.example")
	b.press("Connect")
	b.see("starts with bunker://")
	wantSockets(0)
	b.press("Show a code to scan")
	b.see("Waiting for your signer")
	wantSockets(1)
	b.find("svg.qr", "")
	b.checkLayout("signer")
	signer.scan(b)
	b.see("Ways to sign in", signer.name())

	b.press("Sign out")
	b.press("Signer app")
	b.fill("bunker", "bunker://"+signer.public+"?relay="+signer.relay)
	b.press("Connect")
	b.press("Account")
	b.see(signer.name())
}

func TestBrowserAddsAndRemovesWaysToSignIn(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	signer := startSigner(t, in)
	b := openTab(t, in)
	unplug := b.withAuthenticator()

	b.open("/wallet/account")
	b.press("Sign in with a passkey")
	b.see("No passkey was used")
	b.press("Create an account")
	b.press("Remove")
	b.find(".problem", "") // It is the only way in.

	b.press("Signer app")
	b.press("Show a code to scan")
	signer.scan(b)
	b.see("The Nostr key was added", signer.name())
	b.press("Remove")
	b.see("The passkey was removed")
	unplug()
	b.withAuthenticator()
	b.fill("name", "Laptop")
	b.press("Add passkey")
	b.see("The passkey was added")

	b.press("Sign out everywhere")
	b.see("You are signed out everywhere")
	b.press("Sign in with a passkey")
	b.press("Account")
	b.see("Laptop", signer.name())
}

func TestBrowserClaimsAClosedInstanceAndInvites(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt, func(c *app.Config) { c.Registration = "closed" })
	b := openTab(t, in)
	unplug := b.withAuthenticator()

	b.open("/")
	b.see("New accounts are by invitation")
	b.open(signin.ClaimLink(in.Local().App.Keys, in.URL, in.Now()))
	b.see("Claim this instance")
	b.checkLayout("claim")
	b.press("Create an account")
	b.press("Admin")
	b.press("Invitations")
	b.fill("note", "For the book-keeper")
	b.press("Create a link")
	link, err := b.find("[data-reveal] code", in.URL).Text()
	check(t, err)
	b.checkLayout("admin-invitation")

	unplug()
	b.withAuthenticator()
	b.open(link)
	b.see("You are invited")
	b.press("Create an account")
	b.press("Account")
	b.see("Role USER")
	b.open("/admin")
	b.see("That did not work")
}

func TestBrowserFetchesOneScriptAndOneStyleSheet(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt)
	b := openTab(t, in).signInAs(in.Owner())
	b.open("/wallet/apps")
	b.press("ChatGPT")
	b.see("chatgpt.com/plugins")
	fetched, err := b.page.Eval(`() => [...new Set(performance.getEntriesByType("resource").map((r) => r.name.split("/").pop()))].filter((name) => /\.(js|css)$/.test(name)).sort().join(" ")`)
	check(t, err)
	if got := fetched.Value.Str(); got != "app.js style.css" {
		t.Errorf("the page fetched %s", got)
	}
}

func TestBrowserClosesAndOpensRegistration(t *testing.T) {
	key := nostrkey.Generate()
	in := startForBrowser(t, e2e.Bolt, func(c *app.Config) { c.Admin = key.Public() })
	b := openTab(t, in).signInAs(in.OwnerWith(key))
	b.open("/admin/settings")
	b.press("Close registration")
	b.see("New people need an invitation")
	b.checkLayout("admin-registration")
	b.press("Let anyone register")
	b.see("Anyone who can reach this instance")
}
