package nostrkey

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/btcsuite/btcd/btcec/v2/schnorr"
	"github.com/nbd-wtf/go-nostr"
)

// Sign sets the event's author, ID and signature.
func (s *Secret) Sign(event *nostr.Event) {
	if event.Tags == nil {
		event.Tags = nostr.Tags{}
	}
	event.PubKey = s.public
	id := sha256.Sum256(event.Serialize())
	// Signing fails only for a zero key or a hash of another length.
	signature, _ := schnorr.Sign(s.key, id[:], schnorr.FastSign())
	event.ID, event.Sig = hex.EncodeToString(id[:]), hex.EncodeToString(signature.Serialize())
}

// Verify reports whether the event's ID is its own and its author signed it.
// The author of a verified event is in lower case, so it can serve as a key.
func Verify(event *nostr.Event) bool {
	author, err := hex.DecodeString(event.PubKey)
	if err != nil || hex.EncodeToString(author) != event.PubKey || event.ID != event.GetID() {
		return false
	}
	signed, err := event.CheckSignature()
	return err == nil && signed
}

// Tag returns the value of the event's first tag of that name, or "".
func Tag(event *nostr.Event, name string) string {
	for _, tag := range event.Tags {
		if len(tag) >= 2 && tag[0] == name {
			return tag[1]
		}
	}
	return ""
}
