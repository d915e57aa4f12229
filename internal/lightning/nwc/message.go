package nwc

import (
	"encoding/json"
	"strings"

	"github.com/nbd-wtf/go-nostr"
)

// message is what a relay sends (NIP-01 and NIP-42).
type message struct {
	label string
	// subject is a subscription's ID, an event's ID or a challenge.
	subject  string
	event    *nostr.Event
	accepted bool
	reason   string
}

// parseMessage reports false for what is malformed or of no interest.
func parseMessage(data []byte) (message, bool) {
	var parts []json.RawMessage
	var m message
	if json.Unmarshal(data, &parts) != nil || len(parts) < 2 ||
		json.Unmarshal(parts[0], &m.label) != nil || json.Unmarshal(parts[1], &m.subject) != nil {
		return message{}, false
	}
	rest := parts[2:]
	switch m.label {
	case "EVENT":
		m.event = new(nostr.Event)
		return m, len(rest) > 0 && m.event.UnmarshalJSON(rest[0]) == nil
	case "OK":
		// Only a literal false is a refusal.
		if len(rest) == 0 || string(rest[0]) != "true" && string(rest[0]) != "false" {
			return message{}, false
		}
		m.accepted, rest = string(rest[0]) == "true", rest[1:]
	case "EOSE", "CLOSED", "AUTH":
	default:
		return message{}, false
	}
	if len(rest) > 0 {
		_ = json.Unmarshal(rest[0], &m.reason)
	}
	return m, true
}

func (m message) reasonIs(prefix string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(m.reason)), prefix+":")
}

func (m message) wantsAuth() bool { return m.reasonIs("auth-required") }

// isRefusal is false when the relay has the event already, or may have
// passed it on before it failed.
func (m message) isRefusal() bool {
	return !m.accepted && !m.reasonIs("duplicate") && !m.reasonIs("error")
}

// filter is a subscription's filter. It never has "since", which would lose
// the replies of a wallet whose clock is behind.
type filter struct {
	Kinds   []int    `json:"kinds"`
	Authors []string `json:"authors"`
	Clients []string `json:"#p,omitempty"`
	Events  []string `json:"#e,omitempty"`
	Limit   int      `json:"limit,omitempty"`
}

func frame(parts ...any) []byte {
	data, _ := json.Marshal(parts) // Strings, filters and events always encode.
	return data
}

func eventFrame(label string, event *nostr.Event) []byte {
	return []byte(`["` + label + `",` + event.String() + `]`)
}
