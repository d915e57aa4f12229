package vault

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// A new key is published some minutes before it is used, and no process works
// with keys that it read longer ago than that. So every process can verify
// whatever another has just signed, and no request can force a read.
const (
	reloadEvery = 2 * time.Minute
	retryEvery  = 5 * time.Second
	staleAfter  = 4 * time.Minute
	// RotationDelay is how long after Rotated the new key takes over.
	RotationDelay = 5 * time.Minute
)

// Source reads a keyring's text form from where it is kept.
type Source func(context.Context) ([]byte, error)

// Load reads a keyring that Refresh keeps up to date with its source.
func Load(ctx context.Context, source Source, now func() time.Time) (*Keyring, error) {
	r := &Keyring{source: source, now: now}
	if err := r.read(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Keyring) read(ctx context.Context) error {
	started := r.now().Round(0) // Wall time, which goes on while a process is frozen.
	text, err := r.source(ctx)
	if err != nil {
		return err
	}
	parsed, err := Parse(text)
	if err != nil {
		return err
	}
	keys := parsed.keys.Load()
	if r.keys.Load() != nil && r.conflictsWith(*keys) {
		return errors.New("the key was replaced with another, not rotated: put the earlier one back")
	}
	r.keys.Store(keys)
	r.readAt.Store(&started)
	return nil
}

func (r *Keyring) conflictsWith(keys []key) bool {
	return slices.ContainsFunc(keys, func(k key) bool {
		held := r.find(k.version)
		return held != nil && held.secret != k.secret
	})
}

// Refresh reads the source again if that is due. Call it before each piece of
// work, and do none if it fails. It tolerates a failing source until staleAfter.
func (r *Keyring) Refresh(ctx context.Context) error {
	if r.source == nil || r.age() < reloadEvery {
		return nil
	}
	r.reloading.Lock()
	defer r.reloading.Unlock()
	if r.age() < reloadEvery || r.age() < staleAfter && r.now().Sub(r.triedAt) < retryEvery {
		return nil
	}
	r.triedAt = r.now()
	if err := r.read(ctx); err != nil && r.age() >= staleAfter {
		return fmt.Errorf("read the instance's key again: %w", err)
	}
	return nil
}

func (r *Keyring) age() time.Duration { return r.now().Sub(*r.readAt.Load()) }

// Rotated returns a copy with one more version, and when that takes over.
func (r *Keyring) Rotated() (*Keyring, time.Time, error) {
	keys := slices.Clone(*r.keys.Load())
	last := keys[len(keys)-1].version
	if last == math.MaxUint16 {
		return nil, time.Time{}, errors.New("the key has reached its last version")
	}
	from := r.now().Add(RotationDelay).Truncate(time.Second)
	return newKeyring(append(keys, newKey(last+1, newSecret(), from))), from, nil
}

// InUseSince is when the key in use took over. It is zero for a first key.
func (r *Keyring) InUseSince() time.Time { return r.current().from }

// Retired returns a copy without the versions before the one in use, and how
// many those were.
func (r *Keyring) Retired() (*Keyring, int) {
	keys, inUse := *r.keys.Load(), r.current().version
	older := slices.IndexFunc(keys, func(k key) bool { return k.version == inUse })
	return newKeyring(keys[older:]), older
}
