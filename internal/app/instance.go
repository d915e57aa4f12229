package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

// Instance ties a store to its key and its mode, so that neither is ever
// swapped by accident. The first start writes it.
type Instance struct {
	Sandbox bool `json:"sandbox,omitempty"`
	// Endpoint is that of the latest start, for commands that print a link.
	Endpoint string `json:"endpoint"`
	// KeyProof is sealed with the oldest key that a wallet may still need.
	KeyProof  []byte     `json:"keyProof"`
	Resealing *Resealing `json:"resealing,omitempty"`
	// Restoring holds a backup's checksum until all of that backup is in.
	Restoring string `json:"restoring,omitempty"`
}

const keyProofUse = "key proof"

// ErrWrongKey means that the store's secrets were sealed with another key.
var ErrWrongKey = errors.New("the key is not the one that this data was sealed with. Put the right key back: without it, no wallet can be reached")

// InstanceAt returns the instance's record, not yet loaded.
func InstanceAt() *store.Record[Instance] {
	return store.At[Instance](store.Key{Partition: "instance", Sort: "identity"})
}

// Matches checks that keys and a mode are those that the data belongs to.
func (i Instance) Matches(keys *vault.Keyring, sandbox bool) error {
	switch _, err := keys.Open(i.KeyProof, keyProofUse); {
	case i.Restoring != "":
		return errors.New("a restore into this store did not finish. Run satchel restore again, with the same backup")
	case i.Sandbox && !sandbox:
		return errors.New("this is a sandbox's data, and sandbox and live data never mix. Leave out --live")
	case !i.Sandbox && sandbox:
		return errors.New("this is a live instance's data, and sandbox and live data never mix. Add --live")
	case err != nil:
		return ErrWrongKey
	}
	return nil
}

func (a *App) checkStoreIdentity(ctx context.Context) error {
	return store.Retry(ctx, func() error {
		instance := InstanceAt()
		if err := store.Load(ctx, a.Store, instance); err != nil {
			return fmt.Errorf("read the store: %w", err)
		}
		if !instance.Exists() {
			instance.Value = Instance{Sandbox: a.Config.Sandbox(), KeyProof: a.Keys.Seal(nil, keyProofUse)}
		}
		if err := instance.Value.Matches(a.Keys, a.Config.Sandbox()); err != nil || instance.Value.Endpoint == a.Config.Endpoint {
			return err
		}
		instance.Value.Endpoint = a.Config.Endpoint
		return store.Save(ctx, a.Store, instance.Put())
	})
}
