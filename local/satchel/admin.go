package main

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/server"
)

type adminCommands struct {
	Claim          claimCommand          `cmd:"" help:"Print a one-time link that makes its user an administrator. Needs the instance's key."`
	EndConnections endConnectionsCommand `cmd:"" help:"End all tokens, sign-ins and connections, as a store needs after point-in-time recovery."`
}

type claimCommand struct {
	server.Storage `embed:""`
}

func (c *claimCommand) Run(ctx context.Context) error {
	instance, keys, err := c.Instance(ctx)
	if err != nil {
		return err
	}
	tell("Whoever first signs in through this link, within %.0f minutes, becomes an administrator:", signin.ClaimLifetime.Minutes())
	_, err = fmt.Println(signin.ClaimLink(keys, instance.Endpoint, time.Now()))
	return err
}

const connectionsEndedNotice = `All tokens, sign-ins and connections have ended. Each owner must sign in and connect their apps again.
A restored store has forgotten later payments and revocations, so owners should first read their
wallet's own history, and check their credentials, addresses and notifications.
`

type endConnectionsCommand struct {
	server.Storage `embed:""`
}

func (c *endConnectionsCommand) Run(ctx context.Context) error {
	data, err := c.OpenExisting(ctx)
	if err != nil {
		return err
	}
	defer data.Close()
	if err := endEverything(ctx, data); err != nil {
		return err
	}
	_, err = fmt.Print(connectionsEndedNotice)
	return err
}

func endEverything(ctx context.Context, data store.Store) error {
	_, err := (&connection.Service{Store: data, Now: time.Now}).EndEverything(ctx)
	return err
}
