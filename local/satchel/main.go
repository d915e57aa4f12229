// Satchel lets AI agents use a Bitcoin Lightning wallet within limits that its
// owner sets. This command runs and operates an instance, and connects to one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

const usageStatus = 2

type commands struct {
	Serve serveCommand `cmd:"" help:"Run an instance: a sandbox with play money, or with --live, real wallets."`

	MCP    mcpCommands   `cmd:"" name:"mcp" group:"Using an instance" help:"Connect a local MCP host to an instance."`
	Login  loginCommand  `cmd:"" group:"Using an instance" help:"Connect scripts to an instance, through its consent page."`
	Token  tokenCommand  `cmd:"" group:"Using an instance" help:"Print a current access token of the connection that login made."`
	Logout logoutCommand `cmd:"" group:"Using an instance" help:"Revoke the connection that login made."`

	Doctor  doctorCommand  `cmd:"" group:"Operating an instance" help:"Check a running instance as a client would, and say how to fix what is wrong."`
	Admin   adminCommands  `cmd:"" group:"Operating an instance" help:"Administer an instance from its own machine."`
	Backup  backupCommand  `cmd:"" group:"Operating an instance" help:"Write every record to a file, also while the instance runs."`
	Restore restoreCommand `cmd:"" group:"Operating an instance" help:"Fill an empty store from a backup. This ends all tokens and connections."`
	Keys    keysCommands   `cmd:"" group:"Operating an instance" help:"Rotate the instance's key."`

	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

func main() {
	app.TidyVariables()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(run(ctx, os.Args[1:]))
}

func run(ctx context.Context, args []string) (status int) {
	parser := kong.Must(&commands{},
		kong.Name("satchel"),
		kong.Description("Satchel lets AI agents use a Bitcoin Lightning wallet, within limits that its owner sets."),
		kong.Vars{"version": app.Version()},
		kong.DefaultEnvars(app.EnvPrefix),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	if len(args) > 0 && args[0] == "help" {
		args = append(args[1:], "--help")
	}
	command, err := parser.Parse(args)
	if misuse, ok := errors.AsType[*kong.ParseError](err); ok {
		explainMisuse(misuse)
		return usageStatus
	}
	if err == nil {
		err = command.Run()
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted before it had finished")
	}
	if err != nil {
		tell("satchel: %v", err)
		return 1
	}
	return 0
}

// explainMisuse prints usage for a bare group such as `satchel mcp`, and else
// the mistake. Both go to standard error, which is never a host's protocol.
func explainMisuse(misuse *kong.ParseError) {
	parsed := misuse.Context
	node := parsed.Selected()
	if node == nil {
		node = parsed.Model.Node
	}
	if parsed.Error == nil && !node.Leaf() {
		parsed.Stdout = os.Stderr
		_ = parsed.PrintUsage(false) // There is nowhere left to report to.
		return
	}
	tell("satchel: %v\nRun \"%s --help\" to see what it takes.", misuse, node.FullPath())
}

// tell writes a line for the person at the terminal, apart from a command's output.
func tell(format string, args ...any) {
	fmt.Fprintln(os.Stderr, redact.Text(fmt.Sprintf(format, args...)))
}

func pluralize(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
