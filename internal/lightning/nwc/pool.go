package nwc

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/memory"
)

// Dialect is how one wallet must be spoken to. Discover settles it.
type Dialect struct {
	Cipher nostrkey.Cipher `json:"cipher"`
	// Probe is a cheap read that the wallet answers; get_balance if empty.
	Probe string `json:"probe,omitempty"`
	// TagsReplies is true if replies name the client, as NIP-47 recommends.
	// Relays can then leave out what a shared service says to its other users.
	TagsReplies bool `json:"tagsReplies,omitempty"`
}

// Pool keeps the sockets, subscriptions and keys of recently used wallets.
// Set its fields before the first use. All but Client have defaults.
type Pool struct {
	// Client dials the relays.
	Client *http.Client
	Now    func() time.Time
	// MaxWallets is how many are kept beyond those in use.
	MaxWallets int
	// IdleTimeout is how long an unused wallet is kept.
	IdleTimeout time.Duration
	// ReadTimeout is that of the wallets that Open returns.
	ReadTimeout time.Duration
	// Patience is how long a relay may be silent before another socket is tried.
	Patience time.Duration

	mu     sync.Mutex
	links  *simplelru.LRU[linkKey, *link]
	closed bool
	// messages is the room for large messages, from all relays.
	messages *memory.Ceiling
}

const (
	// A Lambda has 1,024 file descriptors, and most wallets have one or two relays.
	defaultMaxWallets  = 100
	defaultIdleTimeout = 5 * time.Minute
	defaultPatience    = 1500 * time.Millisecond
)

type linkKey struct {
	connection [sha256.Size]byte
	dialect    Dialect
}

// Open returns the wallet that a connection string reaches. It dials nothing,
// and for a wallet that is kept it only looks it up.
func (p *Pool) Open(connectionString string, dialect Dialect) (*Wallet, error) {
	key := linkKey{sha256.Sum256([]byte(connectionString)), dialect}
	if kept := p.keep(key, nil); kept != nil {
		return kept.wallet(), nil
	}
	connection, err := ParseConnection(connectionString)
	if err != nil {
		return nil, err
	}
	fresh, err := newLink(p, connection, dialect)
	if err != nil {
		return nil, err
	}
	return p.keep(key, fresh).wallet(), nil
}

// keep returns the link kept under key. If there is none, it keeps fresh.
func (p *Pool) keep(key linkKey, fresh *link) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links == nil {
		// It fails only for a size below one.
		p.links, _ = simplelru.NewLRU(max(cmp.Or(p.MaxWallets, defaultMaxWallets), 1), func(_ linkKey, l *link) { l.retire() })
	}
	if kept, ok := p.links.Get(key); ok {
		return kept
	}
	if fresh != nil && !p.closed {
		fresh.keepUntilIdle(cmp.Or(p.IdleTimeout, defaultIdleTimeout), func() { p.drop(key, fresh) })
		p.links.Add(key, fresh)
	}
	return fresh
}

func (p *Pool) drop(key linkKey, l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if kept, _ := p.links.Peek(key); kept == l {
		p.links.Remove(key)
	}
}

// Close keeps nothing from now on. A socket on which a reply is still awaited
// closes when that wait ends.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.links != nil {
		p.links.Purge()
	}
}

// now has no monotonic reading, since that clock may stop while a Lambda is frozen.
func (p *Pool) now() time.Time {
	if p.Now == nil {
		return time.Now().Round(0)
	}
	return p.Now().Round(0)
}

func (p *Pool) patience() time.Duration { return cmp.Or(p.Patience, defaultPatience) }
