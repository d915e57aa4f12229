// Command mcp is the Lambda function that serves MCP to agents.
package main

import (
	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/app/cloud/function"
)

func main() { function.Serve((*app.App).MCP) }
