package sandbox

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"slices"
	"sync"

	"github.com/satchel-mcp/satchel/internal/core/notify"
)

// receiverPath takes any webhook or push, so that both can be tried with no server or phone.
const receiverPath = Path + "/receiver"

// sentLog keeps the latest pushes and webhooks, newest first.
type sentLog struct {
	mu   sync.Mutex
	sent []notify.Sent
}

func (l *sentLog) add(sent notify.Sent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent = slices.Insert(l.sent[:min(len(l.sent), maxOutboxMessages-1)], 0, sent)
}

func (l *sentLog) all() []notify.Sent {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.sent)
}

func receive(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }

// addPhone gives the demo account a device whose push service is the receiver.
func (s *Sandbox) addPhone(_ *World, r *http.Request) (string, error) {
	signedIn, err := s.SignIn(r.Context())
	if err != nil {
		return "", err
	}
	key, err := ecdh.P256().GenerateKey(rand.Reader)
	if err != nil {
		return "", err
	}
	auth, encode := make([]byte, 16), base64.RawURLEncoding.EncodeToString
	rand.Read(auth)
	return "done=phone", s.app.Notify.AddDevice(r.Context(), signedIn.Actor, "Pretend phone", notify.Subscription{
		Endpoint: s.app.Config.Endpoint + receiverPath, P256dh: encode(key.PublicKey().Bytes()), Auth: encode(auth),
	})
}
