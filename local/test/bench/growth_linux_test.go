package bench

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/server"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// size is what an instance holds beyond its scene. The payments and paid invoices are
// all the measured connection's own.
type size struct{ accounts, payments, invoices, unresolved int }

var (
	// With the scene's own payments and the one that is copied, small has 100.
	small = size{payments: 100 - scenePayments - 1, invoices: 100, unresolved: 10}
	large = size{accounts: 10_000, payments: 100_000, invoices: 20_000, unresolved: 1_000}
)

const (
	itemsPerImport = 20_000
	historyDays    = 30
	historyLength  = historyDays * 24 * time.Hour
	// Copies are at least this old, so the unresolved ones are due.
	leastAge = 2 * time.Hour
)

// varying matches what differs between two records of a kind: IDs, hashes and times.
var varying = regexp.MustCompile(`\b[a-z]+_[0-9a-z]{26}\b|\b[0-9a-f]{64}\b|\d{4}-\d\d-\d\dT[\d:.]+Z`)

// grow does each thing once for real, and copies the records that it made, which
// takes seconds where doing it all would take an hour.
func (s *scene) grow(to size) {
	_, unlucky := s.agentWithOutcome("UNKNOWN")
	known := s.records()
	var copies []func(add func(store.Item))
	for _, step := range []struct {
		count  int
		spread time.Duration
		do     func()
	}{
		{to.accounts, historyLength, func() { s.in.Owner() }},
		{to.payments, historyLength, func() { s.pay(s.agent, "SUCCEEDED") }},
		{to.invoices, historyLength, func() { s.agent.Must("wallet_lookup_invoice", e2e.Args{"paymentHash": s.getPaid(s.agent)}) }},
		{to.unresolved, time.Hour, func() { s.pay(unlucky, "UNKNOWN") }},
	} {
		step.do()
		before, after := known, s.records()
		known = after
		copies = append(copies, func(add func(store.Item)) {
			made, shared := difference(before, after)
			for i := range step.count {
				age := leastAge + step.spread/time.Duration(step.count)*time.Duration(step.count-i)
				copyOf(made, shared, age, add)
			}
		})
	}
	copies = append(copies, s.earlierDays(known, "ledger#", "total#"), s.earlierDays(known, "invoices#", "day#"))
	s.whileStopped(func(data server.Store) {
		var batch []store.Item
		flush := func() {
			// bbolt takes keys in order far faster.
			slices.SortFunc(batch, func(a, b store.Item) int {
				return cmp.Or(strings.Compare(a.Key.Partition, b.Key.Partition), strings.Compare(a.Key.Sort, b.Key.Sort))
			})
			check(s.t, data.Import(s.t.Context(), batch))
			batch = batch[:0]
		}
		for _, makeCopies := range copies {
			makeCopies(func(item store.Item) {
				if batch = append(batch, item); len(batch) == itemsPerImport {
					flush()
				}
			})
		}
		flush()
	})
}

// earlierDays gives each day of the history the totals of the newest. A chart
// costs the same whatever the sums.
func (s *scene) earlierDays(records map[store.Key]store.Item, partition, prefix string) func(add func(store.Item)) {
	partition += accountID(s.owner)
	var newest store.Item
	for key, item := range records {
		if key.Partition == partition && strings.HasPrefix(key.Sort, prefix) && key.Sort > newest.Key.Sort {
			newest = item
		}
	}
	date, whose, _ := strings.Cut(strings.TrimPrefix(newest.Key.Sort, prefix), "#")
	today, err := time.Parse(time.DateOnly, date)
	check(s.t, err)
	return func(add func(store.Item)) {
		for age := 1; age <= historyDays; age++ {
			newest.Key.Sort = prefix + today.AddDate(0, 0, -age).Format(time.DateOnly) + "#" + whose
			add(newest)
		}
	}
}

func (s *scene) whileStopped(use func(server.Store)) {
	if s.data != nil {
		use(s.data)
		return
	}
	process := s.server().(*e2e.ServerProcess)
	process.Kill()
	data, err := server.Storage{DataDir: process.Args[slices.Index(process.Args, "--data-dir")+1], Live: true}.OpenExisting(s.t.Context())
	check(s.t, err)
	use(data)
	check(s.t, data.Close())
	s.in.Crash()
}

func (s *scene) records() map[store.Key]store.Item {
	items := map[store.Key]store.Item{}
	s.whileStopped(func(data server.Store) {
		check(s.t, data.Export(s.t.Context(), func(item store.Item) error {
			item.Data = bytes.Clone(item.Data)
			items[item.Key] = item
			return nil
		}))
	})
	return items
}

// difference returns the new records, and the IDs and hashes that were there before them.
func difference(before, after map[store.Key]store.Item) (made []store.Item, shared map[string]bool) {
	shared = map[string]bool{}
	for key, item := range after {
		old, existed := before[key]
		if !existed {
			made = append(made, item)
			continue
		}
		for _, name := range varying.FindAllString(key.Partition+" "+key.Sort+" "+string(old.Data), -1) {
			shared[name] = true
		}
	}
	return made, shared
}

// copyOf adds the records again, older by age and with IDs and hashes of their own.
func copyOf(records []store.Item, shared map[string]bool, age time.Duration, add func(store.Item)) {
	renamed := map[string]string{}
	rename := func(text string) string {
		if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return at.Add(-age).Format(time.RFC3339Nano)
		}
		if shared[text] {
			return text
		}
		if kind, _, isID := strings.Cut(text, "_"); renamed[text] == "" && isID {
			renamed[text] = ids.New(kind, time.Now().Add(-age))
		} else if renamed[text] == "" {
			var hash [32]byte
			_, _ = rand.Read(hash[:]) // It never fails.
			renamed[text] = hex.EncodeToString(hash[:])
		}
		return renamed[text]
	}
	for _, item := range records {
		original := item.Key
		item.Key = store.Key{Partition: varying.ReplaceAllStringFunc(original.Partition, rename), Sort: varying.ReplaceAllStringFunc(original.Sort, rename)}
		item.Data = []byte(varying.ReplaceAllStringFunc(string(item.Data), rename))
		if item.Listing.List != "" {
			item.Listing = store.Listing{List: varying.ReplaceAllStringFunc(item.Listing.List, rename), At: item.Listing.At.Add(-age)}
		}
		if item.Key != original {
			add(item)
		}
	}
}
