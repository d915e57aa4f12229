package bridge

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	catalog "github.com/satchel-mcp/satchel/internal/transport/mcp"
	"github.com/satchel-mcp/satchel/local/bridge/signin"
)

// listWait keeps a slow instance from holding up a host's start.
const listWait = 8 * time.Second

// uncached marks a list that changes with the connection.
var uncached = mcp.Cacheable{CacheScope: "private"}

// notifyListsChanged has the host list tools and resources again. The SDK sends
// list_changed only when something is added. The template is never served, since route answers first.
func (b *bridge) notifyListsChanged() {
	b.addBridgeTools()
	b.server.AddResourceTemplate(b.preview.Templates[0], nil)
}

// listOrFallback returns the instance's list, or else fallback: a host that gets an error
// for a list gives up on the server, and a call will explain what is wrong.
func listOrFallback[T any](ctx context.Context, b *bridge, host *mcp.Implementation, fallback []T, list func(context.Context, *mcp.ClientSession) ([]T, error)) []T {
	ctx, cancel := context.WithTimeout(ctx, listWait)
	defer cancel()
	var items []T
	l, err := b.clientFor(ctx, host)
	if err == nil {
		err = l.do(ctx, func(ctx context.Context, session *mcp.ClientSession) (err error) {
			items, err = list(ctx, session)
			return err
		})
	}
	if err != nil {
		items = fallback
	}
	return append([]T{}, items...)
}

// collectPages gathers every page of a list.
func collectPages[T any](pages iter.Seq2[T, error]) (items []T, err error) {
	for item, err := range pages {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (b *bridge) instanceTools(ctx context.Context, host *mcp.Implementation) []*mcp.Tool {
	tools := listOrFallback(ctx, b, host, b.preview.Tools, func(ctx context.Context, s *mcp.ClientSession) ([]*mcp.Tool, error) {
		return collectPages(s.Tools(ctx, nil))
	})
	return slices.DeleteFunc(tools, func(tool *mcp.Tool) bool { return isBridgeTool(tool.Name) })
}

func (b *bridge) listResources(ctx context.Context, r *mcp.ListResourcesRequest) mcp.Result {
	resources := listOrFallback(ctx, b, r.ClientInfo(), nil, func(ctx context.Context, s *mcp.ClientSession) ([]*mcp.Resource, error) {
		return collectPages(s.Resources(ctx, nil))
	})
	return &mcp.ListResourcesResult{Cacheable: uncached, Resources: resources}
}

func (b *bridge) listTemplates(ctx context.Context, r *mcp.ListResourceTemplatesRequest) mcp.Result {
	templates := listOrFallback(ctx, b, r.ClientInfo(), b.preview.Templates, func(ctx context.Context, s *mcp.ClientSession) ([]*mcp.ResourceTemplate, error) {
		return collectPages(s.ResourceTemplates(ctx, nil))
	})
	return &mcp.ListResourceTemplatesResult{Cacheable: uncached, ResourceTemplates: templates}
}

// readResource opens no consent page, as hosts read resources without their user asking.
func (b *bridge) readResource(ctx context.Context, r *mcp.ReadResourceRequest) (mcp.Result, error) {
	l, err := b.clientFor(ctx, r.ClientInfo())
	if err != nil {
		return nil, err
	}
	var read *mcp.ReadResourceResult
	request := func(ctx context.Context, session *mcp.ClientSession) (err error) {
		read, err = session.ReadResource(ctx, &mcp.ReadResourceParams{URI: r.Params.URI})
		return err
	}
	err = l.do(ctx, request)
	if errors.Is(err, signin.ErrSignedOut) && strings.HasPrefix(r.Params.URI, catalog.CardURIPrefix) {
		err = l.public.do(ctx, "", request) // A host may fetch a card before the first call.
	}
	if errors.Is(err, signin.ErrSignedOut) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "Satchel is not connected. Call satchel_connect first."}
	}
	if err != nil {
		return nil, err
	}
	return &mcp.ReadResourceResult{Cacheable: uncached, Contents: read.Contents}, nil
}
