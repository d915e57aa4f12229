//go:build unix

package main

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/e2e"
	"github.com/satchel-mcp/satchel/local/server"
)

// testdata holds a small data folder from each release, which every later
// version must still understand. Never change one. To add this version's:
//
//	go test ./local/satchel -run TestStoresOfEarlierVersions -write-store testdata/store-VERSION.zip
var writeStore = flag.String("write-store", "", "write a store of this version to the file")

const memoryFile = "memory.json"

// memory is what an instance answered, at one moment, when its store was written.
type memory struct {
	Endpoint  string
	Now       time.Time
	Questions []question
}

type question struct {
	Method, Path string
	Headers      []string `json:",omitempty"`
	Body         string   `json:",omitempty"`
	Status       int
	// Answer is the part of the JSON answer that came from the store.
	Answer any `json:",omitempty"`
}

func TestStoresOfEarlierVersionsOpenWhole(t *testing.T) {
	t.Parallel()
	if *writeStore != "" {
		writeStoreTo(t, *writeStore)
	}
	archives, err := filepath.Glob("testdata/store-*.zip")
	if check(t, err); len(archives) == 0 {
		t.Fatal("there is no stored data folder")
	}
	for _, path := range archives {
		archive, err := zip.OpenReader(path)
		check(t, err)
		defer archive.Close()
		text, err := fs.ReadFile(archive, memoryFile)
		check(t, err)
		var then memory
		check(t, json.Unmarshal(text, &then))

		now, unread := recall(t, archive, then)
		for i, asked := range then.Questions {
			if got := now[i]; got.Status != asked.Status || !holds(got.Answer, asked.Answer) {
				t.Errorf("%s: %s %s\nwas %d %v\nnow %d %v", path, asked.Method, asked.Path, asked.Status, asked.Answer, got.Status, got.Answer)
			}
		}
		if len(unread) > 0 {
			t.Errorf("%s: nothing read a record of these kinds: %v", path, unread)
		}
	}
}

// holds reports whether now has all that then had. A later version may add fields.
func holds(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			if !holds(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := now.([]any)
		for i, item := range then {
			if len(items) != len(then) || !holds(items[i], item) {
				return false
			}
		}
		return len(items) == len(then)
	default:
		return then == nil || now == then
	}
}

// recall opens a copy of a data folder at the remembered moment, and asks the
// questions again. It can reach no host. It also returns the kinds of record
// of which none was read.
func recall(t *testing.T, folder fs.FS, then memory) (answered []question, unread []string) {
	config := app.DefaultConfig()
	config.Live, config.DataDir, config.Endpoint = true, t.TempDir(), then.Endpoint
	check(t, os.CopyFS(config.DataDir, folder))
	storage, clock := server.Storage(config.Storage), func() time.Time { return then.Now }
	data, err := storage.OpenExisting(t.Context())
	check(t, err)
	defer data.Close()
	keys, err := storage.LoadKeys(t.Context(), clock)
	check(t, err)

	spy := &readSpy{Store: data}
	check(t, data.Export(t.Context(), func(item store.Item) error {
		if item.ExpiresAt.IsZero() { // The rest may have been dropped by now.
			spy.unread.Store(kindOf(item.Key), nil)
		}
		return nil
	}))
	a, err := app.New(t.Context(), config, app.Adapters{Store: spy, Keys: keys, Now: clock, Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	handler := a.Handler(a.MCP, a.API, a.OAuth, a.Web)
	for _, q := range then.Questions {
		request := httptest.NewRequestWithContext(t.Context(), q.Method, then.Endpoint+q.Path, strings.NewReader(q.Body))
		request.Header.Set("Content-Type", "application/json")
		for i := 0; i < len(q.Headers); i += 2 {
			request.Header.Set(q.Headers[i], q.Headers[i+1])
		}
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		q.Status, q.Answer = response.Code, nil
		_ = json.Unmarshal(response.Body.Bytes(), &q.Answer) // A page has only its status.
		answered = append(answered, q)
	}

	accounts, err := account.All(t.Context(), spy, store.Paging{})
	check(t, err)
	for _, owner := range accounts.Items {
		for _, wallet := range owner.Value.Wallets {
			_, err := a.Wallets.Open(owner.Value.ID, wallet)
			check(t, err)
		}
	}
	a.Relays.Close()
	spy.unread.Range(func(key, _ any) bool {
		unread = append(unread, key.(string))
		return true
	})
	return answered, unread
}

var particular = regexp.MustCompile(`#[^ ]*|_[0-9a-z]{26}|[0-9a-f]{64}`)

func kindOf(key store.Key) string { return particular.ReplaceAllString(key.Partition+" "+key.Sort, "") }

// readSpy crosses off the kind of each record that is read.
type readSpy struct {
	store.Store
	unread sync.Map
}

func (s *readSpy) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	for _, key := range keys {
		s.unread.Delete(kindOf(key))
	}
	return s.Store.Get(ctx, keys...)
}

func (s *readSpy) Query(ctx context.Context, r store.Range) (store.Page[store.Item], error) {
	page, err := s.Store.Query(ctx, r)
	for _, item := range page.Items {
		s.unread.Delete(kindOf(item.Key))
	}
	return page, err
}

// notStored matches the fields that are wording, or are made anew for each answer.
var notStored = regexp.MustCompile(`^(message|reason|error_description|version|nextCursor|access_token|refresh_token|budget)$`)

func withoutWording(answer any) {
	switch answer := answer.(type) {
	case map[string]any:
		for name, value := range answer {
			if withoutWording(value); notStored.MatchString(name) {
				delete(answer, name)
			}
		}
	case []any:
		for _, item := range answer {
			withoutWording(item)
		}
	}
}

func writeStoreTo(t *testing.T, path string) {
	admin, dir := nostrkey.Generate(), t.TempDir()
	in := e2e.Start(t, servedFrom(&app.Storage{DataDir: dir, Live: true}), func(c *app.Config) { c.Admin = admin.Public() })
	then := memory{Endpoint: in.URL, Questions: liveALittle(t, in, in.OwnerWith(admin)), Now: in.Now()}
	check(t, in.Local().Close())
	then.Questions, _ = recall(t, os.DirFS(dir), then)
	for _, q := range then.Questions {
		if withoutWording(q.Answer); q.Status >= http.StatusBadRequest {
			t.Logf("remembering a refusal: %s %s: %v", q.Method, q.Path, q.Answer)
		}
	}
	text, err := json.MarshalIndent(then, "", " ")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, memoryFile), text, 0o600))

	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	check(t, archive.AddFS(os.DirFS(dir)))
	check(t, archive.Close())
	check(t, os.WriteFile(path, packed.Bytes(), 0o644))
}
