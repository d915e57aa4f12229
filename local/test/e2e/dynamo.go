//go:build integration

package e2e

import (
	"testing"

	"github.com/satchel-mcp/satchel/local/test/storetest"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// Dynamo runs in this process, on DynamoDB Local.
var Dynamo = InProcess("dynamo", storetest.Dynamo)

// BinaryOnDynamo runs the built `satchel serve` as a process, on DynamoDB Local.
var BinaryOnDynamo = asProcess("serve on dynamo", true, func(t testing.TB) []string {
	t.Helper()
	return testenv.NewTable(t).Env()
})

func init() { Targets = append(Targets, Dynamo, BinaryOnDynamo) }
