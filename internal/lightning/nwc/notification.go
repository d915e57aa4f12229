package nwc

import (
	"context"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

// The kinds of a notification, by its cipher. A wallet with both ciphers sends both.
const (
	KindNotificationNIP04 = 23196
	KindNotification      = 23197
)

const (
	// notificationSubscription is apart from the main one, so that a relay which
	// refuses it still carries replies.
	notificationSubscription = "notifications"
	maxUnreadNotifications   = 32
	listenerPingEvery        = 30 * time.Second
)

// Received gives the payment hashes of the wallet's payment_received notifications
// until ctx ends. Any may be lost or repeated, and many wallets send none.
func (w *Wallet) Received(ctx context.Context) <-chan string {
	hashes := make(chan string, maxUnreadNotifications)
	if l, throughRelays := w.Link.(*link); throughRelays {
		go l.listenForNotifications(ctx, hashes)
	}
	return hashes
}

func (l *link) listenForNotifications(ctx context.Context, hashes chan string) {
	l.acquire()
	defer l.release()
	l.mu.Lock()
	first := len(l.notified) == 0
	l.notified[hashes] = true
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.notified, hashes)
	}()
	if first {
		for _, s := range l.usableSockets() {
			s.subscribeToNotifications()
		}
	}

	redial, ping := time.NewTicker(l.pool.patience()), time.NewTicker(listenerPingEvery)
	defer redial.Stop()
	defer ping.Stop()
	for ctx.Err() == nil {
		l.redial()
		select {
		case <-redial.C:
		case <-ping.C:
			for _, s := range l.usableSockets() {
				go s.alive()
			}
		case <-ctx.Done():
		}
	}
}

func (s *socket) subscribeToNotifications() {
	l, kind := s.link, KindNotification
	if l.dialect.Cipher == nostrkey.NIP04 {
		kind = KindNotificationNIP04
	}
	_ = s.write(frame("REQ", notificationSubscription, filter{
		Kinds: []int{kind}, Authors: []string{l.connection.Wallet}, Clients: []string{l.connection.Secret.Public()}, Limit: 1,
	}))
}

func (l *link) wantsNotifications() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.notified) > 0
}

func (l *link) receiveNotification(event *nostr.Event) {
	if !l.wantsNotifications() || !nostrkey.Verify(event) {
		return
	}
	var said struct {
		Type        text            `json:"notification_type"`
		Transaction transactionJSON `json:"notification"`
	}
	content, err := l.conversation.Decrypt(event.Content)
	if err != nil || untrusted.Unmarshal([]byte(content), &said) != nil || said.Type != "payment_received" {
		return
	}
	hash := said.Transaction.transaction().Hash()
	l.mu.Lock()
	defer l.mu.Unlock()
	for hashes := range l.notified {
		offer(hashes, hash)
	}
}
