package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/safefile"
	"github.com/satchel-mcp/satchel/local/backup"
	"github.com/satchel-mcp/satchel/local/server"
)

type backupCommand struct {
	File           string `arg:"" help:"The file to write. It must not exist yet."`
	server.Storage `embed:""`
}

func (c *backupCommand) Run(ctx context.Context) error {
	if c.File == "-" {
		return errors.New("a backup goes to a file, and not to standard output. Name one")
	}
	if _, err := os.Lstat(c.File); err == nil {
		return fmt.Errorf("%s exists, and a backup never writes over a file. Choose another name", c.File)
	}
	var summary backup.Summary
	// safefile.Create needs hard links, which memory sticks and many shares lack.
	err := safefile.Replace(c.File, func(file io.Writer) (err error) {
		// Check the backup while it is written, so that an incomplete one leaves no file.
		from, to := io.Pipe()
		defer from.Close()
		go func() { to.CloseWithError(c.Backup(ctx, to)) }()
		summary, err = backup.Check(io.TeeReader(from, file))
		return err
	})
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	fmt.Printf("Wrote %s from %s to %s.\nWallet secrets in it are sealed: restoring needs the key, %s, too. Keep the two apart.\n",
		pluralize(summary.Records, "record"), c.StoreName(), c.File, c.KeyName())
	return nil
}

type restoreCommand struct {
	File           string `arg:"" help:"A file that satchel backup wrote."`
	server.Storage `embed:""`
}

func (c *restoreCommand) Run(ctx context.Context) error {
	file, err := os.Open(c.File)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no backup at %s", c.File)
	} else if err != nil {
		return err
	}
	defer file.Close()
	keys, err := c.LoadKeys(ctx, time.Now)
	if err != nil {
		return err
	}
	into, err := c.OpenStore(ctx)
	if err != nil {
		return err
	}
	defer into.Close()

	summary, err := backup.Restore{
		Into:          into,
		CheckInstance: func(i app.Instance) error { return c.NamingKey(i.Matches(keys, app.Storage(c.Storage).Sandbox())) },
		Finish:        func(ctx context.Context) error { return endEverything(ctx, into) },
	}.From(ctx, file)
	if errors.Is(err, backup.ErrNotEmpty) {
		return fmt.Errorf("%s: %w. Move the file aside, or name another --data-dir or an empty --dynamodb-table", c.StoreName(), err)
	} else if err != nil {
		return err
	}
	fmt.Printf("Restored %s, as of %s, into %s.\n\n%s", pluralize(summary.Records, "record"), summary.TakenAt.Format(time.RFC3339), c.StoreName(), connectionsEndedNotice)
	return nil
}
