package nwc

import (
	"cmp"
	"context"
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
	// Advertised means that the methods are the service's, not this connection's.
	Advertised bool
	// Forbidden are the methods that were called and are not allowed.
	Forbidden []string
}

// Discover proves that a wallet is there, by any signed answer to a read, and
// settles how to speak to it. It keeps nothing open.
func (p *Pool) Discover(ctx context.Context, connection Connection) (Discovery, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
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
	l.dialect.Cipher = ciphers[0]
	other, err := newLink(p, connection, Dialect{Cipher: ciphers[1]})
	if err != nil {
		return Discovery{}, err
	}
	best := bestAnswer(ctx, l, other, cmp.Or(p.ReadTimeout, DefaultReadTimeout)/10)
	if rank := best.rank(); rank != present && rank != understood {
		return Discovery{}, best.err
	}
	if len(best.Info.Methods) == 0 {
		best.Info.Methods = strings.FieldsFunc(advertised.Content, func(r rune) bool { return r == ' ' || r == ',' })
		best.Advertised = true
	}
	return best.Discovery, nil
}

// answer is what came of asking in one cipher.
type answer struct {
	Discovery
	err error
}

// The ranks of an answer, from the least telling.
const (
	silent = iota
	wrongCipher
	// present is an error that a wallet may also give when it cannot decrypt.
	present
	ended
	understood
)

func (a answer) rank() int {
	switch code := RefusalCode(a.err); {
	case code == CodeUnauthorized || code == CodeExpired:
		return ended
	case a.err == nil || fault.Is(a.err, fault.Forbidden):
		return understood
	case code == CodeUnsupportedEncryption:
		return wrongCipher
	case fault.Is(a.err, fault.WalletUnavailable):
		return silent
	default:
		return present
	}
}

// bestAnswer gives the second cipher a turn, since the info event may be missing
// or stale. The first stays open meanwhile, for a wallet that is slow to wake.
func bestAnswer(ctx context.Context, first, second *link, headStart time.Duration) answer {
	best := answer{err: unavailable(context.DeadlineExceeded)}
	ask := func(l *link) <-chan answer {
		answered := make(chan answer, 1)
		go func() { answered <- l.discover(ctx) }()
		return answered
	}
	preferred := ask(first)
	select {
	case best = <-preferred:
		if best.rank() >= ended || best.rank() == silent {
			return best
		}
		preferred = nil
	case <-time.After(headStart):
	}
	var enough <-chan time.Time
	for fallback := ask(second); preferred != nil || fallback != nil; {
		select {
		case a := <-preferred:
			if preferred = nil; a.rank() >= best.rank() {
				best = a
			}
			if a.rank() >= ended {
				return best
			}
		case a := <-fallback:
			if fallback = nil; a.rank() > best.rank() {
				best = a
			}
		case <-enough:
			return best
		}
		// The wallet is awake, so its other answer comes soon or never.
		if best.rank() >= present {
			enough = time.After(headStart)
		}
	}
	return best
}

// discover asks for the balance if the connection may not call get_info.
func (l *link) discover(ctx context.Context) answer {
	l.acquire()
	defer l.release()
	wallet, a := l.wallet(), answer{Discovery: Discovery{Dialect: l.dialect}}
	switch a.Info, a.err = wallet.Info(ctx); {
	case a.err == nil && !slices.Contains(a.Info.Methods, MethodGetBalance):
		a.Dialect.Probe = MethodGetInfo
	case a.err != nil && !fault.Is(a.err, fault.WalletUnavailable):
		if _, a.err = wallet.Balance(ctx); fault.Is(a.err, fault.Forbidden) {
			a.Forbidden = []string{MethodGetBalance}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	a.Dialect.TagsReplies = !l.untaggedReply
	return a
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
