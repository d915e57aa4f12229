package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/bolt"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/backup"
)

const (
	readBackup   = "/backup"
	readInstance = "/instance"
)

// reads are what a command can ask of a store, whether or not it is being served.
var reads = map[string]func(context.Context, io.Writer, backup.Store) error{
	readBackup: func(ctx context.Context, w io.Writer, data backup.Store) error {
		return backup.Write(ctx, w, data, time.Now())
	},
	readInstance: func(ctx context.Context, w io.Writer, data backup.Store) error {
		instance := app.InstanceAt()
		if err := store.Load(ctx, data, instance); err != nil {
			return err
		}
		if !instance.Exists() {
			return errors.New("no instance has ever started on this store")
		}
		return json.NewEncoder(w).Encode(instance.Value)
	},
}

// OpenExisting is OpenStore for commands, which must not take a mistyped folder
// for a new instance.
func (s Storage) OpenExisting(ctx context.Context) (Store, error) {
	if _, err := os.Stat(s.storeFile()); s.DynamoDBTable == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no store at %s. Give the --live, --data-dir or --dynamodb-table that the instance runs with", s.storeFile())
	}
	return s.OpenStore(ctx)
}

func (s Storage) read(ctx context.Context, name string, w io.Writer) error {
	data, err := s.OpenExisting(ctx)
	if errors.Is(err, bolt.ErrInUse) {
		if err := s.askServer(ctx, name, w); err != nil {
			return fmt.Errorf("ask the process that is using %s: %w", s.storeFile(), err)
		}
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(reads[name](ctx, w, data), data.Close())
}

// Backup writes a backup of the store, also while it is being served.
func (s Storage) Backup(ctx context.Context, w io.Writer) error { return s.read(ctx, readBackup, w) }

// Instance returns the instance's record and its keys, having checked that they
// belong together. It too works while the store is being served.
func (s Storage) Instance(ctx context.Context) (instance app.Instance, keys *vault.Keyring, err error) {
	var record bytes.Buffer
	if err := s.read(ctx, readInstance, &record); err != nil {
		return instance, nil, err
	}
	if err := json.Unmarshal(record.Bytes(), &instance); err != nil {
		return instance, nil, err
	}
	if keys, err = s.LoadKeys(ctx, time.Now); err != nil {
		return instance, nil, err
	}
	return instance, keys, s.NamingKey(instance.Matches(keys, app.Storage(s).Sandbox()))
}
