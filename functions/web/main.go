// Command web is the Lambda function that serves sign-in, consent and the web app.
package main

import (
	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/app/cloud/function"
)

func main() { function.Serve((*app.App).Web) }
