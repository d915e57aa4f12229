//go:build unix

package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/sandbox"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/server"
)

const snapshotFile = "memory.json"

// snapshot is what an instance answered, at one moment, when its store was written.
type snapshot struct {
	Live      bool
	Endpoint  string
	Now       time.Time
	Questions []question
}

type question struct {
	// After is the time that passes first, and ends with a run of the reconciler.
	After        time.Duration `json:",omitempty"`
	Method, Path string
	Headers      []string `json:",omitempty"`
	Body         string   `json:",omitempty"`
	// Shows is text to look for in a page. The answer is whether it is there.
	Shows  string `json:",omitempty"`
	Status int
	// Answer is the part of the JSON answer that came from the store.
	Answer any `json:",omitempty"`
}

// shownNow is what pages show in place of an earlier version's text, which rounded totals up.
var shownNow = map[string]string{"773 sats": "772.5 sats"}

// testdata holds a small data folder from each release, which every later
// version must still understand. Never change one: see writeStore to add one.
func TestStoresOfEarlierVersionsOpenWhole(t *testing.T) {
	t.Parallel()
	if *writeStore != "" {
		writeStoreTo(t, *writeStore)
	}
	for path, stored := range committedStores(t) {
		if err := stored.answersAsBefore(); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	if missing := kindsNotCommitted(t, ""); len(missing) > 0 {
		t.Errorf("no committed store holds a record of these kinds: %v", missing)
	}
}

// committedStores yields a copy of each instance in each archive, with the archive's path.
func committedStores(t *testing.T) iter.Seq2[string, storedInstance] {
	return func(yield func(string, storedInstance) bool) {
		paths, err := filepath.Glob("testdata/store-*.zip")
		check(t, err)
		for _, path := range paths {
			archive, err := zip.OpenReader(path)
			check(t, err)
			t.Cleanup(func() { archive.Close() })
			text, err := fs.ReadFile(archive, snapshotFile)
			check(t, err)
			var snapshots []snapshot
			check(t, json.Unmarshal(text, &snapshots))
			for _, then := range snapshots {
				if !yield(path, copyOf(t, archive, then)) {
					return
				}
			}
		}
	}
}

// kindsNotCommitted lists the documented kinds that no archive holds, the one at except aside.
func kindsNotCommitted(t *testing.T, except string) []kind {
	missing := documentedKinds(t)
	for path, stored := range committedStores(t) {
		if path != filepath.Clean(except) {
			items := stored.items()
			missing = slices.DeleteFunc(missing, func(k kind) bool { return slices.ContainsFunc(items, k.covers) })
		}
	}
	return missing
}

// kind matches the keys of one kind of record.
type kind struct{ *regexp.Regexp }

func (k kind) covers(item store.Item) bool {
	return k.MatchString(item.Key.Partition + " " + item.Key.Sort)
}

// documentedKinds reads the manual's tables, where capitals stand for any text.
func documentedKinds(t *testing.T) (kinds []kind) {
	manual, err := os.ReadFile("../../docs/records.md")
	check(t, err)
	tables, _, _ := strings.Cut(string(manual), "## Lists")
	var partition string
	for _, row := range regexp.MustCompile("(?m)^\\|(?: `(.+?)`)? \\| `(.+?)` \\|").FindAllStringSubmatch(tables, -1) {
		if row[1] != "" {
			partition = row[1]
		}
		for sort := range strings.SplitSeq(row[2], "`, `") {
			pattern := regexp.MustCompile("[A-Z]+").ReplaceAllString(partition+" "+sort, ".+")
			kinds = append(kinds, kind{regexp.MustCompile("^" + pattern + "$")})
		}
	}
	if len(kinds) == 0 {
		t.Fatal("the manual lists no kind of record")
	}
	return kinds
}

// storedInstance is a copy of a data folder, for one round of questions.
type storedInstance struct {
	t      *testing.T
	then   snapshot
	config app.Config
}

func copyOf(t *testing.T, folder fs.FS, then snapshot) storedInstance {
	config := app.DefaultConfig()
	config.Live, config.DataDir, config.Endpoint = then.Live, t.TempDir(), then.Endpoint
	if then.Live {
		config.PriceSource = []string{"coinbase=http://localhost"} // Not allowed, so a price comes from the store.
	}
	check(t, os.CopyFS(config.DataDir, folder))
	return storedInstance{t, then, config}
}

func (s storedInstance) open() server.Store {
	data, err := server.Storage(s.config.Storage).OpenExisting(s.t.Context())
	check(s.t, err)
	return data
}

func (s storedInstance) items() (items []store.Item) {
	data := s.open()
	defer data.Close()
	check(s.t, data.Export(s.t.Context(), func(item store.Item) error {
		items = append(items, item)
		return nil
	}))
	return items
}

func (s storedInstance) answersAsBefore() error {
	now, err := s.replayQuestions()
	for i, got := range now {
		if asked := s.then.Questions[i]; got.Status != asked.Status || !containsAll(got.Answer, s.then.underAccountLimit(inCurrentForm(asked.Answer))) {
			err = errors.Join(err, fmt.Errorf("%s %s\nwas %d %v\nnow %d %v", asked.Method, asked.Path, asked.Status, asked.Answer, got.Status, got.Answer))
		}
	}
	return err
}

// inCurrentForm restates an approval link that was given in MCP's error -32042
// as the result that gives it now. Other answers are returned unchanged.
func inCurrentForm(answer any) any {
	var old struct {
		Error struct {
			Data struct{ Elicitations []struct{ URL string } }
		}
	}
	if text, _ := json.Marshal(answer); json.Unmarshal(text, &old) != nil || len(old.Error.Data.Elicitations) == 0 {
		return answer
	}
	return map[string]any{"result": map[string]any{"structuredContent": map[string]any{"approvalUrl": old.Error.Data.Elicitations[0].URL}}}
}

// underAccountLimit restates a remainingSats that ignored the account's limit,
// as what the same snapshot's policies say that limit left.
func (s snapshot) underAccountLimit(answer any) (restated any) {
	type budgeted struct{ Budget struct{ RemainingSats int64 } }
	text, _ := json.Marshal(answer)
	for _, q := range s.Questions {
		var policies struct {
			budgeted
			Account *budgeted
		}
		stored, _ := json.Marshal(q.Answer)
		if q.Path == "/api/wallet/policies" && json.Unmarshal(stored, &policies) == nil && policies.Account != nil {
			told, left := policies.Budget.RemainingSats, policies.Account.Budget.RemainingSats
			text = bytes.ReplaceAll(text, fmt.Appendf(nil, `"remainingSats":%d,`, told), fmt.Appendf(nil, `"remainingSats":%d,`, min(told, left)))
		}
	}
	_ = json.Unmarshal(text, &restated) // It was just encoded.
	return restated
}

// containsAll reports whether now has all that then had. A later version may add fields.
func containsAll(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			if !containsAll(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := now.([]any)
		for i, item := range then {
			if len(items) != len(then) || !containsAll(items[i], item) {
				return false
			}
		}
		return len(items) == len(then)
	default:
		return then == nil || now == then
	}
}

// replayQuestions serves the folder at the remembered moment, and asks the questions again.
// The instance is allowed no host, so each answer comes from the store.
func (s storedInstance) replayQuestions() (answered []question, _ error) {
	ctx, data := s.t.Context(), s.open()
	defer data.Close()
	var passed atomic.Int64
	adapters := app.Adapters{
		Store: data, Keys: vault.Generate(), Log: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return s.then.Now.Add(time.Duration(passed.Load())) },
	}
	_, err := app.New(ctx, s.config, adapters)
	if !errors.Is(err, app.ErrWrongKey) {
		return nil, errors.Join(errors.New("it does not refuse another key"), err)
	}
	adapters.Keys, err = server.Storage(s.config.Storage).LoadKeys(ctx, adapters.Now)
	check(s.t, err)
	a, err := app.New(ctx, s.config, adapters)
	if err != nil {
		return nil, err
	}
	a.Purchases.HandOff = func(_ context.Context, job purchase.Job) { check(s.t, a.Purchases.Deliver(ctx, job)) }
	// A whole server would run its reconciler at a time of its own.
	web, routes := httptest.NewUnstartedServer(nil), []func(*http.ServeMux){a.MCP, a.API, a.OAuth, a.Web}
	defer web.Close()
	defer a.Relays.Close()
	defer a.Wallets.Monitor.Wait()
	if !s.then.Live {
		routes = append(routes, sandbox.New(a, new(sandbox.Outbox), web.Listener.Addr().String()).Mount)
	}
	web.Config.Handler = a.Handler(routes...)
	web.Start()

	for _, q := range s.then.Questions {
		if passed.Add(int64(q.After)); q.After > 0 {
			if _, err := a.Reconcile(ctx); err != nil {
				return nil, err
			}
			courier := a.Notify.NewCourier(ctx, 0)
			check(s.t, courier.StartDue())
			courier.Wait()
		}
		response, err := script.NewBrowser(s.then.Endpoint).Do(ctx, q.Method, web.URL+q.Path, q.Body, q.Headers...)
		check(s.t, err)
		q.Status, q.Answer = response.Status, nil
		if response.Decode(&q.Answer) != nil && q.Shows != "" {
			q.Answer = strings.Contains(response.Text()+response.Body, cmp.Or(shownNow[q.Shows], q.Shows))
		}
		answered = append(answered, q)
	}

	accounts, err := account.All(ctx, data, store.Paging{})
	for _, owner := range accounts.Items {
		for _, wallet := range owner.Value.Wallets {
			_, sealed := a.Wallets.Open(owner.Value.ID, wallet)
			err = errors.Join(err, sealed)
		}
	}
	return answered, err
}
