// Command create-table creates template.yaml's table in a DynamoDB Local, which
// may still be starting.
package main

import (
	"context"
	"log"
	"os"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/satchel-mcp/satchel/local/test/testenv"
)

const attemptsWhileItStarts = 12

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: create-table ENDPOINT NAME")
	}
	client := dynamodb.NewFromConfig(testenv.AWSConfig(os.Args[1]), func(o *dynamodb.Options) { o.RetryMaxAttempts = attemptsWhileItStarts })
	if err := testenv.Stack(testenv.Program{}, nil).CreateTable(context.Background(), client, os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
