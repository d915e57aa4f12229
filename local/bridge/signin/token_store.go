package signin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/zalando/go-keyring"

	"github.com/satchel-mcp/satchel/internal/platform/safefile"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

const (
	keyringService = "Satchel"
	lockPoll       = 20 * time.Millisecond
)

// TokenStore keeps tokens in a folder, encrypted under a random key of that folder's
// own. Any number of processes can share one.
type TokenStore struct {
	Dir string
	// NoKeyring puts a new key in a private file without trying the OS keyring.
	NoKeyring bool

	mu   sync.Mutex
	keys *vault.Keyring
}

// keyFileContent is the content of the token store's key file: the key, or its entry in the
// OS keyring.
type keyFileContent struct {
	Key          json.RawMessage `json:"key,omitempty"`
	KeyringEntry string          `json:"keyringEntry,omitempty"`
}

func (s *TokenStore) path(name string) string {
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(s.Dir, hex.EncodeToString(sum[:12])+".tokens")
}

// locked runs work while no other goroutine or process holds path's lock.
func (s *TokenStore) locked(ctx context.Context, path string, work func() error) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	return errors.Join(work(), lock.Unlock())
}

// load returns nil if nothing is kept under name, or nothing that still opens.
func (s *TokenStore) load(ctx context.Context, name string) (*grant, error) {
	sealed, err := os.ReadFile(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	keys, err := s.key(ctx)
	if err != nil {
		return nil, err
	}
	plain, err := keys.Open(sealed, name)
	if err != nil {
		return nil, nil //nolint:nilerr // The key was lost. Signing in again is the only remedy.
	}
	var stored grant
	return &stored, json.Unmarshal(plain, &stored)
}

func (s *TokenStore) save(ctx context.Context, name string, g *grant) error {
	keys, err := s.key(ctx)
	if err != nil {
		return err
	}
	plain, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return safefile.Replace(s.path(name), safefile.Bytes(keys.Seal(plain, name)))
}

// key is read at first need, since a keyring may prompt.
func (s *TokenStore) key(ctx context.Context) (*vault.Keyring, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys != nil {
		return s.keys, nil
	}
	file := filepath.Join(s.Dir, "key.json")
	err := s.locked(ctx, file, func() (err error) {
		s.keys, err = readKey(file)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, keyring.ErrNotFound) {
			s.keys, err = s.makeKey(file)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("get the key that protects the tokens: %w. Unlock the OS keyring, or delete %s and sign in again", err, file)
	}
	return s.keys, nil
}

func readKey(file string) (*vault.Keyring, error) {
	text, err := os.ReadFile(file) //nolint:gosec // The token store's own file.
	if err != nil {
		return nil, err
	}
	var content keyFileContent
	if json.Unmarshal(text, &content) != nil || content.KeyringEntry == "" {
		return vault.Parse(content.Key)
	}
	secret, err := keyring.Get(keyringService, content.KeyringEntry)
	if err != nil {
		return nil, err
	}
	return vault.Parse([]byte(secret))
}

func (s *TokenStore) makeKey(file string) (*vault.Keyring, error) {
	keys := vault.Generate()
	content := keyFileContent{KeyringEntry: "tokens-" + rand.Text()}
	if s.NoKeyring || keyring.Set(keyringService, content.KeyringEntry, string(keys.Text())) != nil {
		content = keyFileContent{Key: keys.Text()}
	}
	text, err := json.Marshal(content)
	if err == nil {
		err = safefile.Replace(file, safefile.Bytes(text))
	}
	if err != nil {
		return nil, err
	}
	return keys, nil
}
