// Command oauth is the Lambda function that serves discovery, registration and tokens.
package main

import (
	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/app/cloud/function"
)

func main() { function.Serve((*app.App).OAuth) }
