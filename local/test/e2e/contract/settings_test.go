package contract_test

import (
	"sync/atomic"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestEditsOfTheSettingsAtOnceLoseNeither(t *testing.T) {
	t.Parallel()
	var beforeCommit atomic.Pointer[func()]
	h := start(t, e2e.InProcess("racing", func(t testing.TB) store.Store {
		return &storetest.Faulty{Store: storetest.Bolt(t), Decide: func([]store.Write) storetest.Fault {
			if other := beforeCommit.Swap(nil); other != nil {
				(*other)()
			}
			return storetest.NoFault
		}}
	}))
	beforeCommit.Store(new(func() { h.cookie.rest("update_settings", e2e.Args{"maintenance": true}) }))
	answer := h.must("update_settings", e2e.Args{"notice": " Back at  noon. "})

	stored := settings.At()
	if err := store.Load(t.Context(), h.in.Local().Store, stored); err != nil {
		t.Fatal(err)
	}
	if want := (settings.Settings{Maintenance: true, Notice: "Back at noon."}); stored.Value != want || answer.field(t, "notice") != want.Notice {
		t.Errorf("stored %+v, and answered %v", stored.Value, answer)
	}
}
