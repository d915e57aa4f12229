// Package settings is what an administrator can change while an instance runs.
package settings

import (
	"context"
	"crypto/rand"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Settings is read on every authenticated request. An absent record means the zero value.
type Settings struct {
	// Maintenance stops agents and scripts. People can still use the web app.
	Maintenance bool `json:"maintenance,omitempty"`
	// Notice is shown to people and agents during maintenance.
	Notice string `json:"notice,omitempty"`
	// Registration is Open or Closed once an administrator has chosen.
	Registration string `json:"registration,omitempty"`
	// Epoch is part of every cookie, API token, code and connection, so a new
	// one ends them all. It is random because restoring a backup would reset a counter.
	Epoch string `json:"epoch,omitempty"`
}

// At returns the instance's record, not yet loaded.
func At() *store.Record[Settings] {
	return store.At[Settings](store.Key{Partition: "settings", Sort: "settings"})
}

// Load reads the instance's settings.
func Load(ctx context.Context, s store.Store) (Settings, error) {
	instance := At()
	err := store.Load(ctx, s, instance)
	return instance.Value, err
}

// NewEpoch replaces the epoch, which ends every cookie, API token, code and connection.
func NewEpoch(ctx context.Context, s store.Store) error {
	return update(ctx, s, func(changed *Settings) ([]store.Change, error) {
		changed.Epoch = rand.Text()[:13]
		return nil, nil
	})
}

// update commits the edited settings with the changes that edit returns, and retries on a conflict.
func update(ctx context.Context, s store.Store, edit func(*Settings) ([]store.Change, error)) error {
	return store.Retry(ctx, func() error {
		instance := At()
		if err := store.Load(ctx, s, instance); err != nil {
			return err
		}
		changes, err := edit(&instance.Value)
		if err != nil {
			return err
		}
		return store.Save(ctx, s, append(changes, instance.Put())...)
	})
}
