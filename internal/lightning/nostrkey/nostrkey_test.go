package nostrkey_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"
	"github.com/nbd-wtf/go-nostr/nip44"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
)

func TestKeysAreReadAsPeoplePasteThem(t *testing.T) {
	key := nostrkey.Generate()
	npub, _ := nip19.EncodePublicKey(key.Public())
	nsec, _ := nip19.EncodePrivateKey(key.Reveal())
	for _, text := range []string{key.Public(), strings.ToUpper(key.Public()), npub, strings.ToUpper(npub), " nostr:" + npub + "\r\n", `"` + npub + `"`} {
		if got, err := nostrkey.ParsePublic(text); got != key.Public() {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	for _, text := range []string{key.Reveal(), nsec, "\uFEFF" + strings.ToUpper(nsec)} {
		if got, err := nostrkey.ParseSecret(text); err != nil || got.Public() != key.Public() {
			t.Errorf("%q: got %v", text, err)
		}
	}

	if _, err := nostrkey.ParsePublic(nsec); !errors.Is(err, nostrkey.ErrIsSecret) {
		t.Errorf("an nsec as a public key: %v", err)
	}
	for text, cause := range map[string]string{
		"": "missing", npub[:50]: "cut short", key.Public()[1:]: "cut short", strings.Repeat("f", 64): "not a valid",
	} {
		if _, err := nostrkey.ParsePublic(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
	for text, cause := range map[string]string{npub: "public key", strings.Repeat("0", 64): "not a valid", strings.Repeat("f", 64): "not a valid"} {
		if _, err := nostrkey.ParseSecret(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}

func TestASecretIsNeverPrinted(t *testing.T) {
	key := nostrkey.Generate()
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", key)
	fmt.Fprintf(&out, "%v %+v %#v %s", key, key, key, key)
	if strings.Contains(out.String(), key.Reveal()) || !strings.Contains(out.String(), "[secret key]") {
		t.Errorf("printed %s", &out)
	}
}

func TestVerifyRefusesAnyChange(t *testing.T) {
	key := nostrkey.Generate()
	signed := nostr.Event{Kind: 1, CreatedAt: 1, Content: "a \"b\"\n<é>", Tags: nostr.Tags{{"e"}, {"e", "first"}, {"e", "second"}}}
	key.Sign(&signed)
	if !nostrkey.Verify(&signed) || nostrkey.Tag(&signed, "e") != "first" || nostrkey.Tag(&signed, "p") != "" {
		t.Fatalf("misread %v", signed)
	}
	for name, change := range map[string]func(*nostr.Event){
		"another ID":         func(e *nostr.Event) { e.ID = strings.Repeat("0", 64) },
		"a short ID":         func(e *nostr.Event) { e.ID = e.ID[:10] },
		"other content":      func(e *nostr.Event) { e.Content = "other"; e.ID = e.GetID() },
		"another author":     func(e *nostr.Event) { e.PubKey = nostrkey.Generate().Public(); e.ID = e.GetID() },
		"no signature":       func(e *nostr.Event) { e.Sig = "" },
		"nothing whatsoever": func(e *nostr.Event) { *e = nostr.Event{} },
	} {
		event := signed
		if change(&event); nostrkey.Verify(&event) {
			t.Errorf("an event with %s passed", name)
		}
	}
}

func TestConversationRoundTripsInBothCiphers(t *testing.T) {
	alice, bob := nostrkey.Generate(), nostrkey.Generate()
	sending, _ := alice.Conversation(bob.Public())
	receiving, _ := bob.Conversation(alice.Public())
	for _, cipher := range []nostrkey.Cipher{nostrkey.NIP44, nostrkey.NIP04} {
		content, _ := sending.Encrypt(cipher, "hello")
		if plain, err := receiving.Decrypt(content); plain != "hello" || nostrkey.CipherOf(content) != cipher {
			t.Errorf("%s: got %q, %v", cipher, plain, err)
		}
	}

	libraryKey, _ := nip44.GenerateConversationKey(alice.Public(), bob.Reveal())
	content, _ := sending.Encrypt(nostrkey.NIP44, "hello")
	if plain, err := nip44.Decrypt(content, libraryKey); plain != "hello" {
		t.Errorf("the key is not the one that go-nostr derives: %v", err)
	}

	// go-nostr panics on each of these.
	for _, malformed := range []string{strings.Repeat("\n", 132), "AAAA?iv=AAAA", "AAAA?iv=AAAAAAAAAAAAAAAAAAAAAA=="} {
		if _, err := receiving.Decrypt(malformed); err == nil {
			t.Errorf("%q decrypted", malformed)
		}
	}
}
