package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/server"
)

type keysCommands struct {
	Rotate rotateCommand `cmd:"" help:"Add a new key. The running instance moves to it, and everyone stays connected."`
	Retire retireCommand `cmd:"" help:"Drop the keys from before the last rotation, once nothing needs them."`
}

type rotateCommand struct {
	server.Storage `embed:""`
}

func (c *rotateCommand) Run(ctx context.Context) error {
	_, keys, err := c.Instance(ctx)
	if err != nil {
		return err
	}
	rotated, from, err := keys.Rotated()
	if err != nil {
		return err
	}
	if err := replaceKeys(ctx, c.Storage, rotated); err != nil {
		return err
	}
	fmt.Printf(`Added a new key to %s. Update your copy of it now.
The instance starts to use it at %s, with no restart, and then seals every wallet anew.
The earlier keys still work, so nobody is signed out, until you run satchel keys retire.
`, c.KeyName(), from.UTC().Format(time.RFC3339))
	return nil
}

// retireAfter outlasts every token that an earlier key can have signed.
const retireAfter = connection.IdleLimit + 24*time.Hour

type retireCommand struct {
	Leaked         bool `env:"-" help:"Do not wait until the tokens that they signed have lapsed. Those tokens stop working."`
	server.Storage `embed:""`
}

func (c *retireCommand) Run(ctx context.Context) error {
	instance, keys, err := c.Instance(ctx)
	if err != nil {
		return err
	}
	retired, dropped := keys.Retired()
	switch {
	case dropped == 0:
		return fmt.Errorf("no key is older than the one in use. Run satchel keys rotate first, and give the new key %.0f minutes to take over", vault.RotationDelay.Minutes())
	case !keys.Current(instance.KeyProof):
		return errors.New("some wallets are still sealed with an older key. The running instance seals them anew within minutes: try again then")
	case !c.Leaked && time.Since(keys.InUseSince()) < retireAfter:
		return fmt.Errorf("tokens that an older key signed may be in use until %s. Wait until then or, if that key has leaked, add --leaked: apps that have not refreshed their token since the rotation must then connect again",
			keys.InUseSince().Add(retireAfter).UTC().Format(time.DateOnly))
	}
	if err := replaceKeys(ctx, c.Storage, retired); err != nil {
		return err
	}
	fmt.Printf(`Dropped %s from %s.
Earlier backups open only with your earlier copy of the key, so take a new backup now.
`, pluralize(dropped, "older key"), c.KeyName())
	return nil
}

func replaceKeys(ctx context.Context, storage server.Storage, keys *vault.Keyring) error {
	holder, err := storage.KeyHolder(ctx)
	if err != nil {
		return err
	}
	return holder.Write(ctx, keys.Text())
}
