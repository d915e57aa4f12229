package main

import (
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/local/bridge/signin"
)

// No shell reads a host's configuration, so type:"path" expands "~/". Without
// default:"", it would turn an empty path into the current folder.

// trustFlag is shared by every command that calls an instance.
type trustFlag struct {
	CACert string `name:"ca-cert" type:"path" default:"" placeholder:"FILE" help:"PEM certificate of a private authority to trust."`
}

// clientFlags are shared by every command that holds a connection.
type clientFlags struct {
	trustFlag `embed:""`
	DataDir   string `type:"path" default:"" placeholder:"DIR" help:"Folder for tokens and private sandboxes (default: satchel in your data folder)."`
}

// consentFlags are shared by the commands that ask for consent.
type consentFlags struct {
	clientFlags      `embed:""`
	CallbackPort     uint16        `placeholder:"PORT" help:"Loopback port that the browser returns to after consent (default: any free one)."`
	PrintRedirectURI bool          `name:"print-redirect-uri" help:"Print the redirect URI, and exit."`
	NoBrowser        bool          `help:"Never open a browser: give the link instead."`
	NoKeyring        bool          `help:"Keep the key for tokens in a private file, without trying the OS keyring."`
	ConsentWait      time.Duration `default:"5m" help:"How long to wait for the owner's consent."`
}

func (f *consentFlags) printRedirectURI() error {
	_, err := fmt.Println(signin.RedirectURI(int(f.CallbackPort)))
	return err
}
