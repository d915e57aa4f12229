package sandbox_test

import (
	"log/slog"
	"strconv"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/local/sandbox"
	"github.com/satchel-mcp/satchel/local/sandbox/shop"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/server"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func start(t *testing.T) *server.Server {
	t.Helper()
	config := app.DefaultConfig()
	config.Addr, config.DataDir = "127.0.0.1:0", t.TempDir()
	running, err := server.Start(t.Context(), server.Options{Config: config, Adapters: app.Adapters{Log: slog.New(slog.DiscardHandler)}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = running.Close() })
	return running
}

func TestConcurrentFirstSignInsSetUpTheDemoAccountOnce(t *testing.T) {
	running := start(t)
	world, err := running.Sandbox.World(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	offline := simnet.Faults{Offline: true}
	world.Wallets[0].SetFaults(offline)

	cookies := e2e.Together(4, func(int) string {
		signedIn, err := running.Sandbox.SignIn(t.Context())
		if err != nil {
			t.Error(err)
			return ""
		}
		return signedIn.Cookie.Value
	})
	owner, err := running.App.Auth.Cookie(t.Context(), cookies[0])
	if err != nil {
		t.Fatal(err)
	}
	if demo := owner.Account.Value; len(demo.Wallets) != 1 || demo.Email == "" || world.Wallets[0].Faults() != offline {
		t.Errorf("%d wallets, mail to %q, faults %+v", len(demo.Wallets), demo.Email, world.Wallets[0].Faults())
	}
}

// The shop's address would hide an account's of the same name.
func TestNoAccountCanTakeTheShopsName(t *testing.T) {
	if got, err := start(t).App.Addresses.Available(t.Context(), shop.Username); err == nil && got.Available {
		t.Errorf("%+v", got)
	}
}

func TestOutboxKeepsOnlyTheNewest(t *testing.T) {
	var outbox sandbox.Outbox
	for i := range 60 {
		if err := outbox.Send(t.Context(), mail.Message{Subject: strconv.Itoa(i)}); err != nil {
			t.Fatal(err)
		}
	}
	if kept := outbox.Messages(); len(kept) != 50 || kept[0].Subject != "59" || kept[49].Subject != "10" {
		t.Errorf("kept %v", kept)
	}
}
