package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/app"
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
	return "Set " + tokenVariable + " to use an API token in place of signing in. Such a token cannot spend."
}

func (c *bridgeCommand) Run(ctx context.Context) (err error) {
	if c.PrintRedirectURI {
		return c.printRedirectURI()
	}
	options := bridge.Options{
		Token: strings.TrimSpace(os.Getenv(tokenVariable)), DataDir: server.DataDir(c.DataDir), NoKeyring: c.NoKeyring,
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

// clientFlags are those of every command that holds a connection.
type clientFlags struct {
	CACert  string `name:"ca-cert" type:"path" placeholder:"FILE" help:"PEM certificate of a private authority to trust."`
	DataDir string `placeholder:"DIR" help:"Folder for tokens and private sandboxes (default: satchel in your data folder)."`
}

// consentFlags are those of the commands that make one.
type consentFlags struct {
	clientFlags      `embed:""`
	CallbackPort     uint16        `placeholder:"PORT" help:"Loopback port where consent lands (default: any free one)."`
	PrintRedirectURI bool          `name:"print-redirect-uri" help:"Print the redirect URI, and exit."`
	NoBrowser        bool          `help:"Never open a browser: give the link instead."`
	NoKeyring        bool          `help:"Keep the key for tokens in a private file, without trying the OS keyring."`
	ConsentWait      time.Duration `default:"5m" help:"How long to wait for the owner's consent."`
}

func (f *consentFlags) printRedirectURI() error {
	_, err := fmt.Println(signin.RedirectURI(int(f.CallbackPort)))
	return err
}
