// Package e2e runs whole instances for tests, and plays their owners and agents.
//
//	e2e.Each(t, func(t *testing.T, target e2e.Target) {
//		instance := e2e.Start(t, target)
//		owner := instance.Owner()
//		wallet := owner.NewWallet(simnet.Standard)
//		agent := owner.Connect(e2e.Consent{DailyLimitSats: 500})
//		invoice := instance.World.Invoice(21)
//		agent.Want("SUCCEEDED", agent.Pay(invoice.Text))
//		…wallet.Truth(invoice.PaymentHash)…
//	})
package e2e

import (
	"context"
	"io"
	"log/slog"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
	"github.com/satchel-mcp/satchel/local/server"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// Target is a way to run Satchel.
type Target struct {
	Name string
	// InProcess targets follow the instance's Clock and send mail to its Outbox.
	InProcess bool
	// Shared targets can run several servers on one store.
	Shared bool
	// Deploy makes what outlasts a server: an empty store and a key. Each call of
	// start then runs one more server on them, and returns once it answers.
	Deploy func(t testing.TB, setup Setup) (start func() Server)
}

// Setup is what a target deploys.
type Setup struct {
	// Config has the Endpoint, which is the harness's own front. Env has the same.
	Config app.Config
	// Adapters has a clock and an outbox, for targets in process.
	Adapters app.Adapters
	// Log takes all that the servers print.
	Log io.Writer
}

// Server is one running copy of Satchel.
type Server interface {
	// Address is the host and port of its HTTP listener.
	Address() string
	// Kill stops it with no chance to record anything. The harness kills every
	// server when the test ends, and may do so twice.
	Kill()
}

// Targets lists every way to run. The integration tag adds those that need more than Go.
var Targets = []Target{Bolt, Binary}

// Bolt runs in this process, on the embedded store.
var Bolt = InProcess("bolt", storetest.Bolt)

// Each runs a test on every target, in parallel.
func Each(t *testing.T, test func(*testing.T, Target)) {
	t.Helper()
	eachWhere(t, func(Target) bool { return true }, test)
}

// EachStore runs a test in process on each store, in parallel.
func EachStore(t *testing.T, test func(*testing.T, Target)) {
	t.Helper()
	eachWhere(t, func(target Target) bool { return target.InProcess }, test)
}

// eachWhere runs a test on the targets that suit it, in parallel.
func eachWhere(t *testing.T, suits func(Target) bool, test func(*testing.T, Target)) {
	t.Helper()
	t.Parallel()
	for _, target := range Targets {
		if suits(target) {
			t.Run(target.Name, func(t *testing.T) {
				t.Parallel()
				test(t, target)
			})
		}
	}
}

// InProcess returns a target that runs in this process, on the store that open gives.
func InProcess(name string, open func(testing.TB) store.Store) Target {
	return Target{Name: name, InProcess: true, Shared: true, Deploy: func(t testing.TB, setup Setup) func() Server {
		t.Helper()
		data := open(t)
		setup.Adapters.Keys, setup.Adapters.Log = vault.Generate(), edge.NewLogger(setup.Log, slog.LevelInfo)
		return func() Server {
			t.Helper()
			local := &LocalServer{Store: &storetest.Faulty{Store: data}}
			adapters := setup.Adapters
			adapters.Store = local.Store
			if setup.Config.Sandbox() {
				adapters.Mail = nil // It brings its own outbox.
			}
			var err error
			if local.Server, err = server.Start(context.Background(), server.Options{Config: setup.Config, Adapters: adapters}); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				local.Store.Down.Store(false) // A call would go on trying to record its outcome until its deadline.
				_ = local.Close()
			})
			return local
		}
	}}
}

// LocalServer is a server in this process.
type LocalServer struct {
	*server.Server
	// Store is this server's way to the store, where a test can inject faults.
	Store *storetest.Faulty
}

// Address implements Server.
func (l *LocalServer) Address() string { return l.Addr }

// Kill cuts the server off from the store, since goroutines cannot be killed.
func (l *LocalServer) Kill() { l.Store.Down.Store(true) }
