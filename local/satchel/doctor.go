package main

import (
	"context"
	"os"

	"github.com/satchel-mcp/satchel/local/doctor"
)

type doctorCommand struct {
	URL       string `arg:"" name:"url" help:"The instance's address or MCP URL, as a client would be given it."`
	trustFlag `embed:""`
}

func (c *doctorCommand) Run(ctx context.Context) error {
	return doctor.Run(ctx, c.URL, c.CACert, os.Stdout)
}
