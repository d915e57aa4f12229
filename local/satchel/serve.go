package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/server"
)

const (
	// gcPercent spaces out collections, which the small heap would otherwise
	// bring every few dozen payments.
	gcPercent = 200
	// softMemoryLimit makes the collector keep up with a flood, in which the heap
	// would otherwise grow to several times what the ceilings allow.
	softMemoryLimit = 72 << 20
)

type serveCommand struct {
	app.Config `embed:""`
}

func (c *serveCommand) Run(ctx context.Context) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	running, err := server.Start(ctx, server.Options{Config: c.Config})
	if err != nil {
		return err
	}
	claim, err := claimText(ctx, running.App)
	if err != nil {
		return errors.Join(err, running.Close())
	}
	fmt.Print(greetingText(running) + claim)
	select {
	case <-ctx.Done():
		running.App.Log.Info("stopping once the requests in flight are answered")
	case err = <-running.Failed():
	}
	return errors.Join(err, running.Close())
}

const sandboxGreeting = `Satchel %[1]s is running as a sandbox. Its wallets and money are not real.

  MCP URL  %[2]s/api/mcp
  Web app  %[2]s/wallet
  Data     %[3]s

1. Connect an agent. In Claude Code, run this and then /mcp to sign in:

     claude mcp add --transport http satchel %[2]s/api/mcp

2. In the browser, choose "Use the demo account", tick "Send payments", and approve.

3. Get an invoice at %[2]s/sandbox and ask the agent:

     What is my Satchel balance? Then pay this invoice: <paste it here>

`

const liveGreeting = `Satchel %[1]s is running live. Its wallets and money are real.

  MCP URL  %[2]s/api/mcp
  Web app  %[2]s/wallet
  Data     %[3]s
  Key      %[4]s (keep a copy: no wallet can be reached without it)

1. Sign in to the web app with a passkey or a Nostr key, and add a wallet.

2. Connect an agent. In Claude Code, run this and then /mcp to sign in:

     claude mcp add --transport http satchel %[2]s/api/mcp

3. Ask the agent:

     What is my Satchel balance?

`

func greetingText(running *server.Server) string {
	config, greeting := running.App.Config, liveGreeting
	if config.Sandbox() {
		greeting = sandboxGreeting
	}
	storage := server.Storage(config.Storage)
	return fmt.Sprintf(greeting, app.Version(), running.URL, storage.StoreName(), storage.KeyName())
}

const claimOffer = `Nobody can sign in yet, since registration is closed. Whoever first signs in through
this link, within %.0f minutes, becomes the administrator. "satchel admin claim" prints another.

  %s

`

// claimText offers a claim link if there is no other way in, and is otherwise empty.
func claimText(ctx context.Context, instance *app.App) (string, error) {
	closed, err := instance.SignIns.RegistrationClosed(ctx)
	if err != nil || !closed || instance.Config.Admin != "" {
		return "", err
	}
	accounts, err := account.All(ctx, instance.Store, store.Paging{Limit: 1})
	if err != nil || len(accounts.Items) > 0 {
		return "", err
	}
	return fmt.Sprintf(claimOffer, signin.ClaimLifetime.Minutes(), signin.ClaimLink(instance.Keys, instance.Config.Endpoint, instance.Now())), nil
}
