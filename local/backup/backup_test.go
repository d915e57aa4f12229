package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/backup"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

var keys = vault.Generate()

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, data store.Store) error {
	_, err := app.New(t.Context(), app.DefaultConfig(), app.Adapters{Store: data, Keys: keys})
	return err
}

func empty(t *testing.T) backup.Store { return storetest.Bolt(t).(backup.Store) }

// used returns a store with listed, perishable and plain records.
func used(t *testing.T, entries int) backup.Store {
	data := empty(t)
	check(t, start(t, data))
	check(t, data.Import(t.Context(), []store.Item{{
		Key: store.Key{Partition: "pé\n", Sort: `"s"`}, Version: 1<<63 - 1, Format: store.Format,
		Data: []byte(`{"n":9007199254740993}`), ExpiresAt: time.Now().Add(time.Hour).Truncate(time.Second),
	}}))
	for i := range entries {
		check(t, store.Save(t.Context(), data, activity.Record(time.Now(), activity.Entry{AccountID: "a", Summary: fmt.Sprintf("<b>☃ %d\u2028", i)})))
	}
	return data
}

func backupOf(t *testing.T, data backup.Store) string {
	var file bytes.Buffer
	check(t, backup.Write(t.Context(), &file, data, time.Now()))
	return file.String()
}

func restoring(into backup.Store) backup.Restore {
	return backup.Restore{Into: into, CheckInstance: func(i app.Instance) error { return i.Matches(keys, true) }, Finish: func(context.Context) error { return nil }}
}

func itemsOf(t *testing.T, data backup.Store) map[store.Key]store.Item {
	items := map[store.Key]store.Item{}
	check(t, data.Export(t.Context(), func(item store.Item) error {
		if item.Data = bytes.Clone(item.Data); item.Key == app.InstanceAt().Key {
			item.Version = 0 // It is the one record that a restore writes anew.
		}
		items[item.Key] = item
		return nil
	}))
	return items
}

func TestEveryRecordSurvivesAMoveBetweenStores(t *testing.T) {
	storetest.Each(t, func(t *testing.T, other store.Store) {
		original, back := used(t, 1100), empty(t)
		summary, err := restoring(other.(backup.Store)).From(t.Context(), strings.NewReader(backupOf(t, original)))
		check(t, err)
		_, err = restoring(back).From(t.Context(), strings.NewReader(backupOf(t, other.(backup.Store))))
		check(t, err)
		if diff := cmp.Diff(itemsOf(t, original), itemsOf(t, back)); diff != "" || summary.Records != 1102 {
			t.Errorf("%d records\n%s", summary.Records, diff)
		}
		check(t, start(t, other))
	})
}

func TestACopyMadeOnWindowsRestores(t *testing.T) {
	file := "\ufeff" + strings.ReplaceAll(backupOf(t, used(t, 2)), "\n", "\r\n") + "\r\n"
	if summary, err := restoring(empty(t)).From(t.Context(), strings.NewReader(file)); err != nil || summary.Records != 4 {
		t.Errorf("%d records, %v", summary.Records, err)
	}
}

func TestABadBackupIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	good := backupOf(t, used(t, 2))
	lines := strings.SplitAfter(good, "\n")
	for _, c := range []struct{ file, cause string }{
		{"", "not a Satchel backup"},
		{"\x1f\x8b\x08" + strings.Repeat("x", 2<<20), "not a Satchel backup"},
		{string(keys.Text()), "not a Satchel backup"},
		{strings.Join(lines[:3], ""), "cut short"},
		{good[:len(good)-20], "damaged at line 6"},
		{good + good, "damaged at line 7"},
		{lines[0] + strings.Join(lines[2:], ""), "checksum"},
		{strings.Replace(good, "☃ 1", "☃ 7", 1), "checksum"},
		{strings.Replace(good, `"satchelBackup":1`, `"satchelBackup":2`, 1), "newer version"},
		{strings.Replace(good, fmt.Sprint(`"format":`, store.Format), `"format":99`, 1), "newer version"},
	} {
		into := empty(t)
		if _, err := restoring(into).From(t.Context(), strings.NewReader(c.file)); err == nil || !strings.Contains(err.Error(), c.cause) || len(itemsOf(t, into)) > 0 {
			t.Errorf("got %v and %d records, want %q and none", err, len(itemsOf(t, into)), c.cause)
		}
	}
}

func TestAPipeIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	from, to, err := os.Pipe()
	check(t, err)
	defer from.Close()
	_, err = to.WriteString(backupOf(t, used(t, 1)))
	check(t, errors.Join(err, to.Close()))
	into := empty(t)
	if _, err := restoring(into).From(t.Context(), from); err == nil || !strings.Contains(err.Error(), "not a pipe") || len(itemsOf(t, into)) > 0 {
		t.Errorf("got %v and %d records", err, len(itemsOf(t, into)))
	}
}

func TestARestoreNeverWritesOverData(t *testing.T) {
	file, into := backupOf(t, used(t, 1)), used(t, 1)
	before := itemsOf(t, into)
	if _, err := restoring(into).From(t.Context(), strings.NewReader(file)); !errors.Is(err, backup.ErrNotEmpty) || !cmp.Equal(before, itemsOf(t, into)) {
		t.Errorf("into a used store: %v", err)
	}
	onlyStarted := empty(t)
	check(t, start(t, onlyStarted))
	_, err := restoring(onlyStarted).From(t.Context(), strings.NewReader(file))
	check(t, err)
}

func TestAnInterruptedRestoreCannotStartAndCanBeRepeated(t *testing.T) {
	file, into := backupOf(t, used(t, 1)), empty(t)
	interrupted := restoring(into)
	interrupted.Finish = func(context.Context) error { return context.Canceled }
	if _, err := interrupted.From(t.Context(), strings.NewReader(file)); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if err := start(t, into); err == nil || !strings.Contains(err.Error(), "did not finish") {
		t.Errorf("starting on half a restore: %v", err)
	}
	if _, err := restoring(into).From(t.Context(), strings.NewReader(backupOf(t, used(t, 2)))); !errors.Is(err, backup.ErrNotEmpty) {
		t.Errorf("another backup on top: %v", err)
	}
	_, err := restoring(into).From(t.Context(), strings.NewReader(file))
	check(t, err)
	check(t, start(t, into))
}
