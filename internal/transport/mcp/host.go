package mcp

import (
	"context"
	"errors"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// hostMemory is how long a declaration outlasts the last initialize that renewed it.
const hostMemory = 60 * 24 * time.Hour

// linkOpener exists while a connection's host declares URL elicitation. Before
// 2026-07-28 a host says so only in initialize, and there is no session to hold it.
type linkOpener struct {
	DeclaredAt time.Time `json:"declaredAt"`
}

func (l linkOpener) DropAfter() time.Time { return l.DeclaredAt.Add(hostMemory) }

func linkOpenerAt(caller *access.Caller) *store.Record[linkOpener] {
	return store.At[linkOpener](store.Key{Partition: account.Partition(caller.AccountID), Sort: "link-opener#" + caller.ConnectionID})
}

func declaresURLMode(capabilities *sdk.ClientCapabilities) bool {
	return capabilities != nil && capabilities.Elicitation != nil && capabilities.Elicitation.URL != nil
}

// rememberHost never fails a handshake: without the record, the link goes in the result.
func (e *endpoint) rememberHost(ctx context.Context, caller *access.Caller, capabilities *sdk.ClientCapabilities) {
	if caller.Via != access.OAuth {
		return
	}
	record, declared := linkOpenerAt(caller), declaresURLMode(capabilities)
	err := store.Load(ctx, e.Store, record)
	switch {
	case err != nil:
	case declared && e.Now().Sub(record.Value.DeclaredAt) > hostMemory/2:
		record.Value.DeclaredAt = e.Now().UTC()
		err = store.Save(ctx, e.Store, record.Put())
	case !declared && record.Exists():
		err = store.Save(ctx, e.Store, record.Delete())
	}
	if err != nil && !errors.Is(err, store.ErrConflict) {
		e.API.Log.WarnContext(ctx, "the host's capabilities were not recorded", "error", err)
	}
}

func (c toolCall) hostOpensLinks(ctx context.Context) bool {
	switch revision := c.request.ProtocolVersion(); {
	case revision >= revisionWithoutHandshake:
		return declaresURLMode(c.request.ClientCapabilities())
	case revision >= revisionWithURLMode && c.caller.Via == access.OAuth:
		record := linkOpenerAt(c.caller)
		return store.Load(ctx, c.Store, record) == nil && record.Exists()
	default:
		return false
	}
}
