package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/local/bridge"
	"github.com/satchel-mcp/satchel/local/bridge/signin"
	"github.com/satchel-mcp/satchel/local/server"
)

// tokenVariable has no flag, since other users can read a process's arguments.
const tokenVariable = app.EnvPrefix + "_TOKEN"

type mcpCommands struct {
	Serve bridgeCommand `cmd:"" help:"Serve an instance's tools over stdio, for a host that launches a command."`
}

type bridgeCommand struct {
	URL          string `name:"url" placeholder:"URL" help:"The instance's address or MCP URL. Without it: a private sandbox."`
	consentFlags `embed:""`
	ApprovalWait time.Duration `default:"90s" help:"How long a call waits for the owner to approve a payment."`
}

func (*bridgeCommand) Help() string {
	return "Set " + tokenVariable + " to use an agent key in place of signing in. An API token works too, but cannot spend."
}

func (c *bridgeCommand) Run(ctx context.Context) (err error) {
	if c.PrintRedirectURI {
		return c.printRedirectURI()
	}
	options := bridge.Options{
		Token: pasted.Token(os.Getenv(tokenVariable)), DataDir: server.DataDir(c.DataDir), NoKeyring: c.NoKeyring,
		CallbackPort: int(c.CallbackPort), ConsentWait: c.ConsentWait, ApprovalWait: c.ApprovalWait,
	}
	if !c.NoBrowser {
		options.OpenBrowser = signin.OpenBrowser
	}
	if c.URL != "" {
		if options.Instance, err = signin.NewInstance(c.URL, c.CACert); err != nil {
			return err
		}
	} else if options.Token != "" {
		return errors.New(tokenVariable + " is set, so give --url: the instance that issued the token")
	}
	return bridge.Serve(ctx, &mcp.StdioTransport{}, options)
}
