// Package settings is what an administrator can change while an instance runs.
package settings

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Settings is read on every authenticated request. An absent record means the zero value.
type Settings struct {
	// Maintenance stops agents and scripts. People can still use the web app.
	Maintenance bool `json:"maintenance,omitempty"`
	// Notice is what they are told meanwhile.
	Notice string `json:"notice,omitempty"`
	// Epoch is part of every cookie, API token, code and connection, so a new
	// one ends them all. It is random because a restore would rewind a count.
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
