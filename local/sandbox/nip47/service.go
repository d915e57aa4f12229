// Package nip47 serves a simulated wallet over Nostr relays: the events,
// signatures and ciphers around what package simnet answers.
package nip47

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// The kinds are spelt out, so that this stays a check on Satchel's own client.
const (
	kindInfo    = 13194
	kindRequest = 23194
	kindReply   = 23195

	kindNotificationNIP04 = 23196
	kindNotification      = 23197
)

// Service is a wallet with one connection. It acts on every copy of a request,
// as some wallets do.
type Service struct {
	wallet *simnet.Wallet
	key    *nostrkey.Secret
	client string
	// secret is the client's, if the wallet made it.
	secret       *nostrkey.Secret
	relays       []*relay.Relay
	conversation func() (*nostrkey.Conversation, error)
}

// Serve listens on the relays as key, for requests from client, and answers on
// all of them.
func Serve(wallet *simnet.Wallet, key, client *nostrkey.Secret, relays ...*relay.Relay) *Service {
	s := ServeKey(wallet, key, client.Public(), relays...)
	s.secret = client
	return s
}

// ServeKey is Serve for a client that made its own key. It has no ConnectionString.
func ServeKey(wallet *simnet.Wallet, key *nostrkey.Secret, client string, relays ...*relay.Relay) *Service {
	s := &Service{
		wallet: wallet, key: key, client: client, relays: relays,
		conversation: sync.OnceValues(func() (*nostrkey.Conversation, error) { return key.Conversation(client) }),
	}
	for _, r := range relays {
		r.Attach(key.Public(), s.receive)
	}
	if wallet.Personality.Notifies {
		wallet.OnReceived(s.Announce)
	}
	if !wallet.Personality.NoInfoEvent {
		info := &nostr.Event{Kind: kindInfo, Content: strings.Join(simnet.Methods, " ")}
		if !wallet.Personality.NIP04Only {
			info.Tags = nostr.Tags{{"encryption", "nip44_v2 nip04"}}
		}
		if wallet.Personality.Notifies {
			info.Content += " notifications"
			info.Tags = append(info.Tags, nostr.Tag{"notifications", "payment_received"})
		}
		s.publish(info)
	}
	return s
}

// ConnectionString is what the wallet's owner would paste, given where its
// relays can be reached.
func (s *Service) ConnectionString(relayURLs ...string) string {
	var query strings.Builder
	for _, address := range relayURLs {
		if !s.wallet.Personality.RawRelays {
			address = url.QueryEscape(address)
		}
		query.WriteString("relay=" + address + "&")
	}
	return "nostr+walletconnect://" + s.key.Public() + "?" + query.String() + "secret=" + s.secret.Reveal()
}

func (s *Service) receive(request *nostr.Event) {
	if request.Kind != kindRequest || request.PubKey != s.client || s.expired(request) {
		return
	}
	cipher := nostrkey.CipherOf(request.Content)
	// Wallets go by the tag, and NIP-47 says that no tag means NIP-04.
	expected := nostrkey.NIP04
	if nostrkey.Tag(request, "encryption") == string(nostrkey.NIP44) && !s.wallet.Personality.NIP04Only {
		expected = nostrkey.NIP44
	}
	call, readable := s.read(request)
	if !readable || cipher != expected {
		return
	}

	reply := s.wallet.Handle(call.Method, call.Params)
	go func() {
		for _, failure := range reply.ErrorsFirst {
			s.answer(request, call.Method, simnet.Reply{Error: &failure})
		}
		if !reply.Silent {
			time.Sleep(reply.Delay)
			s.answer(request, call.Method, reply)
		}
	}()
}

// message is the content of a request, or the type of a reply.
type message struct {
	Method     string          `json:"method"`
	Params     json.RawMessage `json:"params"`
	ResultType string          `json:"result_type"`
}

func (s *Service) read(event *nostr.Event) (content message, readable bool) {
	conversation, err := s.conversation()
	if err != nil {
		return content, false
	}
	plain, err := conversation.Decrypt(event.Content)
	readable = err == nil && json.Unmarshal([]byte(plain), &content) == nil
	return content, readable
}

// Method names the method of a request to this wallet or of its reply. It is
// empty for any other event.
func (s *Service) Method(event *nostr.Event) string {
	content, _ := s.read(event)
	return cmp.Or(content.Method, content.ResultType)
}

// IsPayment reports whether Method is pay_invoice. It suits relay.Faults.Only.
func (s *Service) IsPayment(event *nostr.Event) bool { return s.Method(event) == "pay_invoice" }

func (s *Service) answer(request *nostr.Event, method string, reply simnet.Reply) {
	if reply.Error != nil && reply.Error.Code == "UNSUPPORTED_ENCRYPTION" {
		method = "" // A wallet that cannot decrypt a request does not know its method.
	}
	plain, _ := json.Marshal(struct { //nolint:errchkjson // The result is JSON already.
		Type string `json:"result_type"`
		simnet.Reply
	}{method, reply})
	conversation, _ := s.conversation() // It has decrypted the request.
	content, err := conversation.Encrypt(nostrkey.CipherOf(request.Content), string(plain))
	if err != nil {
		return // Too long for NIP-44, on which real wallets fall silent too.
	}
	s.publish(&nostr.Event{Kind: kindReply, Content: content, Tags: nostr.Tags{{"p", request.PubKey}, {"e", request.ID}}})
}

// Announce sends a payment_received notification of a record, once in each cipher.
func (s *Service) Announce(record any) {
	plain, _ := json.Marshal(map[string]any{"notification_type": "payment_received", "notification": record}) //nolint:errchkjson // Records are plain values.
	conversation, err := s.conversation()
	if err != nil {
		return
	}
	for kind, cipher := range map[int]nostrkey.Cipher{kindNotificationNIP04: nostrkey.NIP04, kindNotification: nostrkey.NIP44} {
		if content, err := conversation.Encrypt(cipher, string(plain)); err == nil {
			s.publish(&nostr.Event{Kind: kind, Content: content, Tags: nostr.Tags{{"p", s.client}}})
		}
	}
}

func (s *Service) expired(request *nostr.Event) bool {
	expiration, err := strconv.ParseInt(nostrkey.Tag(request, "expiration"), 10, 64)
	return err == nil && s.wallet.Now().After(time.Unix(expiration, 0).Add(s.wallet.Personality.ExpirationGrace))
}

func (s *Service) publish(event *nostr.Event) {
	event.CreatedAt = nostr.Timestamp(s.wallet.Now().Unix())
	s.key.Sign(event)
	for _, r := range s.relays {
		r.Publish(event)
	}
}
