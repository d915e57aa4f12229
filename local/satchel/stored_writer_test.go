//go:build unix

package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/pricetest"
)

// To add this version's data folder to testdata:
//
//	go test ./local/satchel -run TestStoresOfEarlierVersions -write-store testdata/store-VERSION.zip
var writeStore = flag.String("write-store", "", "write a store of this version to the file")

func writeStoreTo(t *testing.T, path string) {
	admin, dir := nostrkey.Generate(), t.TempDir()
	live := e2e.Start(t, servedFrom(&app.Storage{DataDir: dir, Live: true}), pricetest.New("2000000").Serve(t), func(c *app.Config) {
		// Passkeys need a host name.
		c.Admin, c.Endpoint = admin.Public(), strings.Replace(c.Endpoint, "127.0.0.1", "localhost", 1)
	})
	live.URL = live.Local().URL
	play := e2e.Start(t, servedFrom(&app.Storage{DataDir: dir}), e2e.Sandbox)
	snapshots := []snapshot{
		{Live: true, Endpoint: live.URL, Questions: populateLive(t, live, admin), Now: live.Now()},
		{Endpoint: play.URL, Questions: populateSandbox(t, play), Now: play.Now()},
	}
	check(t, live.Local().Close())
	check(t, play.Local().Close())
	newComputer(t).must("keys", "rotate", "--live", "--data-dir", dir)

	folder := os.DirFS(dir)
	for i, then := range snapshots {
		answered, err := copyOf(t, folder, then).replayQuestions()
		check(t, err)
		for _, q := range answered {
			if withoutWording(q.Answer); q.Status >= http.StatusBadRequest || q.Answer == false {
				t.Logf("remembering a refusal: %s %s: %v", q.Method, q.Path, q.Answer)
			}
		}
		snapshots[i].Questions = answered
	}
	requireKindsToMatter(t, folder, snapshots, kindsNotCommitted(t, path))

	text, err := json.MarshalIndent(snapshots, "", " ")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, snapshotFile), text, 0o600))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	check(t, archive.AddFS(folder))
	check(t, archive.Close())
	check(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

// requireKindsToMatter proves the questions: without any one of the new kinds of record, some answer changes.
func requireKindsToMatter(t *testing.T, folder fs.FS, snapshots []snapshot, newKinds []kind) {
	kinds := documentedKinds(t)
	for _, then := range snapshots {
		whole := copyOf(t, folder, then)
		for _, item := range whole.items() {
			if !slices.ContainsFunc(kinds, func(k kind) bool { return k.covers(item) }) {
				t.Errorf("the manual does not list %v", item.Key)
			}
		}
		check(t, whole.answersAsBefore())
	}
	for _, k := range newKinds {
		if k.MatchString("invoices#ID moved") || k.MatchString("checks#ID caller") {
			continue // These only save work.
		}
		if slices.ContainsFunc([]string{"delivery#APP#DIGEST", "origin#APP#DIGEST", "allowance#KIND"}, func(sort string) bool { return k.MatchString("purchases#ID " + sort) }) {
			continue // These matter only with a seller, and a replay reaches none.
		}
		if !slices.ContainsFunc(snapshots, func(then snapshot) bool { return copyOf(t, folder, then).without(k).answersAsBefore() != nil }) {
			t.Errorf("no answer depends on %v", k)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
}

func (s storedInstance) without(k kind) storedInstance {
	items := s.items()
	data := s.open()
	defer data.Close()
	for _, item := range items {
		if k.covers(item) {
			check(s.t, data.Commit(s.t.Context(), store.Write{Action: store.Delete, Item: item, If: item.Version}))
		}
	}
	return s
}

// notStored matches the fields that are wording, or are made anew for each answer.
var notStored = regexp.MustCompile(`^(message|reason|error_description|version|nextCursor|access_token|refresh_token)$`)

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
