package e2e_test

import (
	"net/http"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestARecordOfANewerFormatIsRefusedAndNeverOverwritten(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		data, owner := in.Local().Store, in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		agent := owner.Connect(e2e.Consent{})
		agent.Want("SUCCEEDED", agent.Pay(in.World.Invoice(1).Text))
		var me struct{ ID string }
		owner.Call(http.MethodGet, "/api/account", nil, &me)
		get := func(key store.Key) store.Item {
			items, err := data.Get(t.Context(), key)
			if err != nil || items[0].Version == store.Absent {
				t.Fatalf("%v: %v, %v", key, items, err)
			}
			return items[0]
		}

		for _, c := range []struct {
			key    store.Key
			change func() *e2e.Response
		}{
			{store.Key{Partition: "ledger#" + me.ID, Sort: "budget#" + agent.ConnectionID}, func() *e2e.Response {
				return in.Do(http.MethodPost, "/api/payments", e2e.Args{"bolt11": in.World.Invoice(1).Text}, "Authorization", "Bearer "+agent.Token)
			}},
			{connection.At(me.ID, agent.ConnectionID).Key, func() *e2e.Response {
				return owner.Do(http.MethodDelete, "/api/oauth/grants/"+agent.ConnectionID, nil)
			}},
			// A sign-in must not take the account for absent, and make it anew.
			{account.At(me.ID).Key, func() *e2e.Response {
				return in.Do(http.MethodPost, "/api/sign-in", nil, "Authorization", owner.Script.NIP98(http.MethodPost, "/api/sign-in"))
			}},
		} {
			older := get(c.key)
			newer := older
			newer.Format, newer.Version = store.Format+1, older.Version+1
			if err := data.Commit(t.Context(), store.Write{Action: store.Put, Item: newer, If: older.Version}); err != nil {
				t.Fatal(err)
			}
			if got := c.change(); got.Status != http.StatusInternalServerError || get(c.key).Version != newer.Version {
				t.Errorf("%v: got %s, and the record is now %+v", c.key, got, get(c.key))
			}
		}
		if sent := wallet.Requests("pay_invoice"); sent != 1 {
			t.Errorf("the wallet got %d payments", sent)
		}
	})
}
