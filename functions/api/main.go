// Command api is the Lambda function that serves the REST API and lightning addresses.
package main

import (
	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/app/cloud/function"
)

func main() { function.Serve((*app.App).API) }
