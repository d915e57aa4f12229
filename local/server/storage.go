package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/adrg/xdg"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/app/cloud"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/bolt"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/backup"
)

// DataDir returns the given data folder, or else the user's.
func DataDir(given string) string { return cmp.Or(given, filepath.Join(xdg.DataHome, "satchel")) }

// Storage opens the store and the key that the flags name.
type Storage app.Storage

// Store is an open store of either kind.
type Store interface {
	backup.Store
	io.Closer
}

// KeyHolder is where a key's text is kept.
type KeyHolder interface {
	Read(ctx context.Context) ([]byte, error)
	Write(ctx context.Context, text []byte) error
}

// path gives the sandbox and the live instance a folder each.
func (s Storage) path(name string) string {
	mode := "live"
	if app.Storage(s).Sandbox() {
		mode = "sandbox"
	}
	return filepath.Join(DataDir(s.DataDir), mode, name)
}

func (s Storage) storeFile() string { return s.path("satchel.db") }

// StoreName says where the records are, for messages.
func (s Storage) StoreName() string {
	if s.DynamoDBTable != "" {
		return "DynamoDB table " + s.DynamoDBTable
	}
	return s.storeFile()
}

// KeyName says where the key is, for messages.
func (s Storage) KeyName() string { return cmp.Or(s.KeySecret, s.KeyFile, s.path("key.json")) }

// NamingKey adds the key's place to an error that says the key is wrong.
func (s Storage) NamingKey(err error) error {
	if errors.Is(err, app.ErrWrongKey) {
		return fmt.Errorf("%s: %w", s.KeyName(), err)
	}
	return err
}

// OpenStore opens the table or the file, and makes the file if there is none.
func (s Storage) OpenStore(ctx context.Context) (Store, error) {
	if s.DynamoDBTable != "" {
		account, err := cloud.Open(ctx)
		return account.Table(s.DynamoDBTable), err
	}
	if err := os.MkdirAll(s.path(""), 0o700); err != nil {
		return nil, app.BadSetting("data-dir", fmt.Errorf("%w. Choose a folder that you can write to", err))
	}
	return bolt.Open(s.storeFile())
}

// KeyHolder returns the secret or the file that holds the key.
func (s Storage) KeyHolder(ctx context.Context) (KeyHolder, error) {
	if s.KeySecret != "" {
		account, err := cloud.Open(ctx)
		return account.Secret(s.KeySecret), err
	}
	return vault.File(s.KeyName()), nil
}

// LoadKeys reads a key that must already exist.
func (s Storage) LoadKeys(ctx context.Context, now func() time.Time) (*vault.Keyring, error) {
	holder, err := s.KeyHolder(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := vault.Load(ctx, holder.Read, now)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no key at %s. Put the instance's key there, or name it with --key-file, --data-dir or --live", s.KeyName())
	case err != nil:
		return nil, fmt.Errorf("read the key at %s: %w", s.KeyName(), err)
	}
	return keys, nil
}

// keysFor makes a key only for a store that has never had one.
func (s Storage) keysFor(ctx context.Context, data store.Store, now func() time.Time) (*vault.Keyring, error) {
	if _, err := os.Stat(s.KeyName()); s.KeySecret != "" || !errors.Is(err, fs.ErrNotExist) {
		return s.LoadKeys(ctx, now)
	}
	instance := app.InstanceAt()
	if err := store.Load(ctx, data, instance); err != nil {
		return nil, fmt.Errorf("read the store: %w", err)
	}
	if instance.Exists() {
		return nil, fmt.Errorf("this data was sealed with a key that is missing from %s. Put it back, or name it with --key-file. A new key could reach no wallet, so none was made", s.KeyName())
	}
	err := os.MkdirAll(filepath.Dir(s.KeyName()), 0o700)
	if err == nil {
		err = vault.File(s.KeyName()).Create()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("make the key %s: %w", s.KeyName(), err)
	}
	return s.LoadKeys(ctx, now)
}
