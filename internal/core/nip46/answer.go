package nip46

import (
	"encoding/json"
	"net/url"
	"slices"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

// answer is a signer's response.
type answer struct {
	ID     string `json:"id"`
	Result string `json:"result"`
	Error  string `json:"error"`

	author string
	cipher nostrkey.Cipher
}

// readAnswer opens a frame from signer, or from anyone if signer is empty.
func readAnswer(frame string, key *nostrkey.Secret, signer string) (answer, bool) {
	var (
		verb, subscription string
		event              nostr.Event
	)
	if untrusted.Unmarshal([]byte(frame), &[]any{&verb, &subscription, &event}) != nil || verb != "EVENT" ||
		event.Kind != messageKind || signer != "" && event.PubKey != signer || !nostrkey.Verify(&event) {
		return answer{}, false
	}
	conversation, err := key.Conversation(event.PubKey)
	if err != nil {
		return answer{}, false
	}
	a := answer{author: event.PubKey, cipher: nostrkey.CipherOf(event.Content)}
	plain, err := conversation.Decrypt(event.Content)
	ok := err == nil && untrusted.Unmarshal([]byte(plain), &a) == nil
	return a, ok
}

// authURL is only ever a web page, since the page makes a link of it.
func (a answer) authURL() (string, error) {
	u, err := url.Parse(a.Error)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" {
		return "", fault.New(fault.UpstreamFailed, "Your signer asked to open a link that is not a web page.")
	}
	return u.String(), nil
}

func (a answer) refusal() error {
	return fault.New(fault.Forbidden, "Your signer refused: “%s”.", label.Clean(a.Error))
}

// signedEvent allows the signer to add tags, as some add their name.
func (a answer) signedEvent(asked template) (json.RawMessage, error) {
	var event nostr.Event
	missing := func(tag nostr.Tag) bool {
		return !slices.ContainsFunc(event.Tags, func(signed nostr.Tag) bool { return slices.Equal(signed, tag) })
	}
	if untrusted.Unmarshal([]byte(a.Result), &event) != nil || !nostrkey.Verify(&event) || event.Kind != asked.Kind || slices.ContainsFunc(asked.Tags, missing) {
		return nil, fault.New(fault.UpstreamFailed, "Your signer did not return the event with a valid signature.")
	}
	return json.RawMessage(encode(event)), nil
}
