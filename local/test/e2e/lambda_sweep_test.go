//go:build integration && unix

package e2e_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/dynamo"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/emulator"
)

func TestLambdaReconcilerEndsIdleAndExpiredConnections(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Lambda, func(c *app.Config) { c.ReconcileEvery = 250 * time.Millisecond })
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	idle, expired, busy := owner.Connect(e2e.Consent{}), owner.Connect(e2e.Consent{}), owner.Connect(e2e.Consent{})
	var me struct{ ID string }
	owner.Call(http.MethodGet, "/api/account", nil, &me)

	// The functions' clock cannot be moved, so the records are aged instead.
	table := in.Servers()[0].(*emulator.Server).Table
	data := dynamo.New(table.Config, table.Name)
	load := func(agent *e2e.Agent) connection.State {
		state, err := connection.Load(t.Context(), data, me.ID, agent.ConnectionID)
		if err != nil {
			t.Fatal(err)
		}
		return state
	}
	leaveUnused := func(agent *e2e.Agent, d time.Duration) error {
		use := load(agent).Usage
		use.Value.RotatedAt, use.Value.LastUsedAt = time.Now().Add(-d), time.Now().Add(-d)
		return store.Save(t.Context(), data, use.Put())
	}
	ending := load(expired).Connection
	ending.Value.ExpiresAt = time.Now().Add(-time.Second)
	if err := errors.Join(leaveUnused(busy, connection.IdleLimit-time.Hour), leaveUnused(idle, connection.IdleLimit), store.Save(t.Context(), data, ending.Put())); err != nil {
		t.Fatal(err)
	}

	e2e.Eventually(t, "a scheduled run has recorded both ends", func() bool {
		return load(idle).Connection.Value.EndReason == connection.Idle && load(expired).Connection.Value.EndReason == connection.Expired
	})
	for agent, want := range map[*e2e.Agent]int{idle: http.StatusUnauthorized, expired: http.StatusUnauthorized, busy: http.StatusOK} {
		if response, _ := agent.Post("list_wallets", nil); response.Status != want {
			t.Errorf("%s: want status %d, got %s", agent.Name, want, response)
		}
	}
}
