package connection

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// App is a connection together with those that it replaced.
type App struct {
	// Connection is the newest.
	Connection
	// Label is its name, with a number if an older app of the account has the same.
	Label string
}

// Apps names an account's apps in lists. It knows the live connections and the newest
// store.MaxPageSize of all.
type Apps struct {
	// All are newest first.
	All  []*App
	byID map[string]*App
}

// LoadApps takes one round trip, or three for an account with more than a page of connections.
func LoadApps(ctx context.Context, s store.Store, accountID string) (Apps, error) {
	newest, err := store.Query[Connection](ctx, s, store.Range{
		Partition: account.Partition(accountID), Prefix: sortPrefix, Descending: true, Paging: store.Paging{Limit: store.MaxPageSize},
	})
	if err != nil || newest.Next == "" {
		return appsOf(newest.Items), err
	}
	live := liveIndexAt(accountID)
	if err := store.Load(ctx, s, live); err != nil {
		return Apps{}, err
	}
	records := newest.Items
	var older []store.Loadable
	for _, id := range slices.Backward(live.Value.IDs) {
		if !slices.ContainsFunc(newest.Items, func(c *store.Record[Connection]) bool { return c.Value.ID == id }) {
			record := At(accountID, id)
			records, older = append(records, record), append(older, record)
		}
	}
	if len(older) > 0 {
		err = store.Load(ctx, s, older...)
	}
	return appsOf(records), err
}

// appsOf groups connections, which are newest first. Since clocks differ, one may come before its replacement.
func appsOf(records []*store.Record[Connection]) Apps {
	apps := Apps{byID: map[string]*App{}}
	var last, replaced []*store.Record[Connection]
	for _, record := range records {
		if record.Value.ReplacedBy == "" {
			last = append(last, record)
		} else {
			replaced = append(replaced, record)
		}
	}
	for _, record := range append(last, replaced...) {
		c := &record.Value
		app := apps.byID[c.AppIDs()[0]]
		if app == nil || c.EndedAt.IsZero() {
			app = &App{Connection: *c}
			apps.All = append(apps.All, app)
		}
		for _, id := range c.AppIDs() {
			apps.byID[id] = cmp.Or(apps.byID[id], app)
		}
		apps.byID[c.ID] = app
	}

	// Numbers go by an app's first connection, so that connecting again changes none.
	taken := map[string]bool{}
	for _, app := range slices.SortedStableFunc(slices.Values(apps.All), func(a, b *App) int { return cmp.Compare(slices.Min(a.AppIDs()), slices.Min(b.AppIDs())) }) {
		app.Label = app.Name()
		for n := 2; taken[strings.ToLower(app.Label)]; n++ {
			app.Label = fmt.Sprintf("%s (%d)", app.Name(), n)
		}
		taken[strings.ToLower(app.Label)] = true
	}
	return apps
}

// Find returns the app that has a connection's or an app's ID, or nil.
func (a Apps) Find(id string) *App { return a.byID[id] }

// Name returns the label of the app with that ID. An app that ended too long ago to be
// known gets the name that was stored with its payment, and the end of its ID.
func (a Apps) Name(id, stored string) string {
	if app := a.Find(id); app != nil {
		return app.Label
	}
	const tail = 6
	return fmt.Sprintf("%s (%s)", stored, id[max(len(id)-tail, 0):])
}

// AppID returns the ID under which all payments of that app are shown.
func (a Apps) AppID(id string) string {
	if app := a.Find(id); app != nil {
		return app.AppIDs()[0]
	}
	return id
}
