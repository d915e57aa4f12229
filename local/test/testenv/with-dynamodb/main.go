// Command with-dynamodb runs a command with one DynamoDB Local for all the test
// processes that it starts.
package main

import (
	"context"
	"log"
	"os"
	"os/exec"

	"github.com/satchel-mcp/satchel/local/test/testenv"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: with-dynamodb COMMAND [ARGUMENT...]")
	}
	cmd := exec.CommandContext(context.Background(), os.Args[1], os.Args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), testenv.DynamoDBVariable+"="+testenv.DynamoDB(testenv.Program{}))
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
}
