//go:build integration

package storetest

import (
	"testing"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/dynamo"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

func kinds() []kind { return []kind{{"bolt", Bolt}, {"dynamo", Dynamo}} }

// Dynamo returns a store in a new table of DynamoDB Local.
func Dynamo(t testing.TB) store.Store {
	t.Helper()
	table := testenv.NewTable(t)
	return dynamo.New(table.Config, table.Name)
}
