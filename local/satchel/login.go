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
	"strconv"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/safefile"
	"github.com/satchel-mcp/satchel/local/bridge"
	"github.com/satchel-mcp/satchel/local/bridge/signin"
	"github.com/satchel-mcp/satchel/local/server"
)

// scriptTokenLife is the least time that a printed token has left.
const scriptTokenLife = 30 * time.Minute

var errNotLoggedIn = errors.New("not logged in, or the connection has ended. Run satchel login URL, with the same --name if you give one")

// lastLogin lets token and logout do without arguments. It holds no secret.
type lastLogin struct {
	URL    string `json:"url"`
	CACert string `json:"caCert,omitempty"`
}

func (f *clientFlags) tokenDir() string { return bridge.TokenDir(server.DataDir(f.DataDir)) }

// loginName tells the scripts' connections on one computer apart. Letter case does not count.
type loginName struct {
	Name string `placeholder:"NAME" help:"Keep a separate connection under this name, which the owner also sees."`
}

func (n loginName) clean() string { return label.Clean(n.Name) }

// suffix is added to the names of its files, and is empty for the unnamed login.
func (n loginName) suffix() string {
	if n.clean() == "" {
		return ""
	}
	return "-" + token.Digest(strings.ToLower(n.clean()))[:16]
}

func (f *clientFlags) lastLoginFile(name loginName) string {
	return filepath.Join(f.tokenDir(), "last-login"+name.suffix()+".json")
}

// scriptClient returns the scripts' connection of that name to address, or to the instance of
// its last login.
func (f *clientFlags) scriptClient(address string, name loginName) (*signin.Client, error) {
	var last lastLogin
	text, err := os.ReadFile(f.lastLoginFile(name))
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
	return &signin.Client{
		Instance: instance, TokenStore: &signin.TokenStore{Dir: f.tokenDir()},
		Name: cmp.Or(name.clean(), "Satchel command line"), Profile: "satchel login" + name.suffix(),
	}, err
}

type loginCommand struct {
	URL          string `arg:"" optional:"" name:"url" env:"SATCHEL_URL" help:"The instance's address or MCP URL."`
	loginName    `embed:""`
	consentFlags `embed:""`
}

func (c *loginCommand) Run(ctx context.Context) error {
	if c.PrintRedirectURI {
		return c.printRedirectURI()
	}
	client, err := c.scriptClient(c.URL, c.loginName)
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
	if err := safefile.Replace(c.lastLoginFile(c.loginName), safefile.Bytes(text)); err != nil {
		return err
	}
	command := "satchel token"
	if name := c.clean(); name != "" {
		command += " --name " + strconv.Quote(name)
	}
	tell("Connected to %s. %s prints an access token.", client.Origin, command)
	return nil
}

// instanceArgs is what token and logout take.
type instanceArgs struct {
	URL         string `arg:"" optional:"" name:"url" env:"SATCHEL_URL" help:"The instance (default: that of the last login)."`
	loginName   `embed:""`
	clientFlags `embed:""`
}

type tokenCommand struct {
	instanceArgs `embed:""`
}

func (c *tokenCommand) Run(ctx context.Context) error {
	client, err := c.scriptClient(c.URL, c.loginName)
	if err != nil {
		return err
	}
	access, err := client.Token(ctx, scriptTokenLife)
	if errors.Is(err, signin.ErrSignedOut) {
		return errNotLoggedIn
	} else if err != nil {
		return err
	}
	_, err = fmt.Println(access)
	return err
}

type logoutCommand struct {
	instanceArgs `embed:""`
}

func (c *logoutCommand) Run(ctx context.Context) error {
	client, err := c.scriptClient(c.URL, c.loginName)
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
