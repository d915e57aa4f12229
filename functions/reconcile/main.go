// Command reconcile is the Lambda function that settles unresolved payments,
// hears late replies, makes paid requests and ends idle connections.
package main

import "github.com/satchel-mcp/satchel/internal/app/cloud/function"

func main() { function.Reconcile() }
