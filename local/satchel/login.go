package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/safefile"
	"github.com/satchel-mcp/satchel/local/bridge"
	"github.com/satchel-mcp/satchel/local/bridge/signin"
	"github.com/satchel-mcp/satchel/local/server"
)

// scriptTokenLife is the least time that a printed token has left.
const scriptTokenLife = 30 * time.Minute

var errNotLoggedIn = errors.New("not logged in, or the connection has ended. Run satchel login URL")

// lastLogin lets token and logout do without arguments. It holds no secret.
type lastLogin struct {
	URL    string `json:"url"`
	CACert string `json:"caCert,omitempty"`
}

func (f *clientFlags) tokenDir() string { return bridge.TokenDir(server.DataDir(f.DataDir)) }

func (f *clientFlags) lastLoginFile() string { return filepath.Join(f.tokenDir(), "last-login.json") }

// scriptClient returns the scripts' connection to address, or to the last login's instance.
func (f *clientFlags) scriptClient(address string) (*signin.Client, error) {
	var last lastLogin
	text, err := os.ReadFile(f.lastLoginFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	_ = json.Unmarshal(text, &last) // A missing or damaged file counts as no earlier login.
	if address = cmp.Or(address, last.URL); address == "" {
		return nil, errNotLoggedIn
	}
	if origin, err := signin.OriginOf(address); err == nil && origin == last.URL {
		f.CACert = cmp.Or(f.CACert, last.CACert)
	}
	instance, err := signin.NewInstance(address, f.CACert)
	// The profile cannot collide with a bridge's, which never contains a space.
	return &signin.Client{Instance: instance, TokenStore: &signin.TokenStore{Dir: f.tokenDir()}, Name: "Satchel command line", Profile: "satchel login"}, err
}

type loginCommand struct {
	URL          string `arg:"" optional:"" name:"url" env:"SATCHEL_URL" help:"The instance's address or MCP URL."`
	consentFlags `embed:""`
}

func (c *loginCommand) Run(ctx context.Context) error {
	if c.PrintRedirectURI {
		return c.printRedirectURI()
	}
	client, err := c.scriptClient(c.URL)
	if errors.Is(err, errNotLoggedIn) {
		return errors.New("give the instance's address, as in satchel login https://satchel.example.com")
	} else if err != nil {
		return err
	}
	client.CallbackPort, client.TokenStore.NoKeyring = int(c.CallbackPort), c.NoKeyring
	consent, err := client.Begin(ctx)
	if err != nil {
		return err
	}
	defer consent.Close()

	tell("Approve the connection in a browser on this computer:\n\n  %s\n", consent.URL)
	if !c.NoBrowser {
		_ = signin.OpenBrowser(consent.URL) // The link is on the screen.
	}
	ctx, cancel := context.WithTimeout(ctx, c.ConsentWait)
	defer cancel()
	if err := consent.Wait(ctx); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("nobody answered within %s. Try again, with a longer --consent-wait if need be", c.ConsentWait)
	} else if err != nil {
		return err
	}

	last := lastLogin{URL: client.Origin, CACert: c.CACert}
	text, _ := json.Marshal(last) // Strings always encode.
	if err := safefile.Replace(c.lastLoginFile(), safefile.Bytes(text)); err != nil {
		return err
	}
	tell("Connected to %s. satchel token prints an access token.", client.Origin)
	return nil
}

// instanceArgs is what token and logout take.
type instanceArgs struct {
	URL         string `arg:"" optional:"" name:"url" env:"SATCHEL_URL" help:"The instance (default: that of the last login)."`
	clientFlags `embed:""`
}

type tokenCommand struct {
	instanceArgs `embed:""`
}

func (c *tokenCommand) Run(ctx context.Context) error {
	client, err := c.scriptClient(c.URL)
	if err != nil {
		return err
	}
	token, err := client.Token(ctx, scriptTokenLife)
	if errors.Is(err, signin.ErrSignedOut) {
		return errNotLoggedIn
	} else if err != nil {
		return err
	}
	_, err = fmt.Println(token)
	return err
}

type logoutCommand struct {
	instanceArgs `embed:""`
}

func (c *logoutCommand) Run(ctx context.Context) error {
	client, err := c.scriptClient(c.URL)
	if err == nil {
		err = client.SignOut(ctx)
	}
	switch {
	case errors.Is(err, errNotLoggedIn), errors.Is(err, signin.ErrSignedOut):
		tell("Not logged in.")
	case err != nil:
		return err
	default:
		tell("Revoked the connection to %s.", client.Origin)
	}
	return nil
}
