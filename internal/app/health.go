package app

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// Anyone may ask, so past probesPerSecond the latest answer is repeated.
	probesPerSecond = 4
	probeTimeout    = 5 * time.Second
	// fileProbeBytes is more than a payment writes. A file on a full disk still
	// has a few free pages, in which a small write would succeed.
	fileProbeBytes = 32 << 10
)

// health finds out whether the store can be written.
type health struct {
	store      store.Store
	now        func() time.Time
	probeBytes int

	mu     sync.Mutex
	since  time.Time
	probes int
	latest error
}

// probe is a record that is written and deleted at once.
type probe struct {
	Padding string    `json:"padding,omitempty"`
	At      time.Time `json:"at"`
}

// DropAfter removes one that a crash left behind.
func (p probe) DropAfter() time.Time { return p.At.Add(time.Hour) }

func (a *App) newHealth() *health {
	h := &health{store: a.Store, now: a.Now}
	if a.Config.DynamoDBTable == "" {
		h.probeBytes = fileProbeBytes
	}
	return h
}

func (h *health) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout) // Others get this answer too.
	defer cancel()
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.since) >= time.Second {
		h.since, h.probes = time.Now(), 0
	}
	if h.probes++; h.probes <= probesPerSecond {
		h.latest = h.write(ctx)
	}
	return h.latest
}

func (h *health) write(ctx context.Context) error {
	record := store.At[probe](store.Key{Partition: "health", Sort: rand.Text()})
	record.Value = probe{Padding: strings.Repeat(" ", h.probeBytes), At: h.now()}
	err := store.Save(ctx, h.store, record.Put())
	if err == nil {
		err = store.Save(ctx, h.store, record.Delete())
	}
	if errors.Is(err, store.ErrConflict) {
		return nil // A retry met its own first write.
	}
	return err
}
