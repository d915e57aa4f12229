package nwc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// Discovery is what a wallet turned out to be.
type Discovery struct {
	Dialect Dialect
	// Info has no Methods if the wallet lists them nowhere.
	Info Info
}

// Discover proves that a connection works, with a read, and settles how to
// speak to the wallet. It keeps nothing open.
func (p *Pool) Discover(ctx context.Context, connection Connection) (Discovery, error) {
	l, err := newLink(p, connection, Dialect{})
	if err != nil {
		return Discovery{}, err
	}
	l.filters = append(l.filters, filter{Kinds: []int{KindInfo}, Authors: []string{connection.Wallet}, Limit: 1})
	l.acquire()
	defer l.release()
	if _, err := l.anySocket(ctx); err != nil {
		return Discovery{}, err
	}
	advertised := l.awaitInfo(ctx)
	ciphers := []nostrkey.Cipher{nostrkey.NIP04, nostrkey.NIP44}
	if slices.Contains(strings.Fields(nostrkey.Tag(advertised, "encryption")), string(nostrkey.NIP44)) {
		slices.Reverse(ciphers)
	}
	// The info event may be missing or stale, so the other cipher gets a turn.
	found, err := l.discoverWith(ctx, ciphers[0])
	if refusal, _ := errors.AsType[*WalletError](err); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil ||
		refusal != nil && refusal.Code != CodeUnauthorized {
		if second, secondErr := l.discoverWith(ctx, ciphers[1]); secondErr == nil {
			found, err = second, nil
		}
	}
	if len(found.Info.Methods) == 0 {
		found.Info.Methods = strings.FieldsFunc(advertised.Content, func(r rune) bool { return r == ' ' || r == ',' })
	}
	return found, err
}

// discoverWith asks for the balance if the connection may not call get_info.
func (l *link) discoverWith(ctx context.Context, cipher nostrkey.Cipher) (Discovery, error) {
	l.dialect.Cipher = cipher
	wallet := l.wallet()
	// Both ciphers, and the caller's own checks, must fit in one request.
	wallet.ReadTimeout = cmp.Or(wallet.ReadTimeout, DefaultReadTimeout) * 7 / 10
	found := Discovery{Dialect: l.dialect}
	var err error
	switch found.Info, err = wallet.Info(ctx); {
	case err == nil && !slices.Contains(found.Info.Methods, MethodGetBalance):
		found.Dialect.Probe = MethodGetInfo
	case err != nil && !fault.Is(err, fault.WalletUnavailable):
		_, err = wallet.Balance(ctx)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	found.Dialect.TagsReplies = !l.untaggedReply
	return found, err
}

// awaitInfo gives slower relays a moment to bring the info event. Without one
// it returns an empty event.
func (l *link) awaitInfo(ctx context.Context) *nostr.Event {
	timeout := time.After(l.pool.patience())
	for {
		l.mu.Lock()
		info, changed := l.info, l.changed
		dialling := slices.ContainsFunc(l.relays, func(r *route) bool { return r.socket != nil && !r.open })
		l.mu.Unlock()
		if info != nil || !dialling {
			return cmp.Or(info, &nostr.Event{})
		}
		select {
		case <-changed:
		case <-timeout:
			return &nostr.Event{}
		case <-ctx.Done():
			return &nostr.Event{}
		}
	}
}

func (l *link) receiveInfo(event *nostr.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if (l.info == nil || event.CreatedAt > l.info.CreatedAt) && nostrkey.Verify(event) {
		l.info = event
	}
}
