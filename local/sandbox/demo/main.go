// Command demo starts a throwaway sandbox, plays an owner and an agent against it
// over real HTTP, and prints each step. It fails if a step does not go as told.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/server"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	config := app.DefaultConfig()
	config.Addr = "localhost:0"
	if config.DataDir, err = os.MkdirTemp("", "satchel-demo"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(config.DataDir)) }()

	running, err := server.Start(ctx, server.Options{Config: config, Adapters: app.Adapters{Log: slog.New(slog.DiscardHandler)}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Close()) }()
	world, err := running.Sandbox.World(ctx)
	if err != nil {
		return err
	}
	return tell(ctx, out, running.URL, world)
}
