// Package bridge serves an instance's tools over stdio, for hosts that launch a
// command. It is an ordinary client of the instance: it signs in, shows links and
// waits, and holds no rule of its own about money.
package bridge

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/app"
	catalog "github.com/satchel-mcp/satchel/internal/transport/mcp"
	"github.com/satchel-mcp/satchel/local/bridge/signin"
)

const bridgeInstructions = "\n\nThe first call that needs a connection asks the owner for one. " +
	"If a result holds a link for the owner, pass it on unchanged and never open it yourself."

// Options are a bridge's settings.
type Options struct {
	// Instance is left zero for a private sandbox.
	Instance signin.Instance
	// Token is an agent key or an API token to use in place of signing in.
	Token   string
	DataDir string
	// NoKeyring and CallbackPort are those of package signin.
	NoKeyring    bool
	CallbackPort int
	// OpenBrowser is nil when no browser may be opened.
	OpenBrowser               func(url string) error
	ConsentWait, ApprovalWait time.Duration
}

// TokenDir is the folder, within a data folder, of the token store.
func TokenDir(dataDir string) string { return filepath.Join(dataDir, "client") }

type bridge struct {
	Options
	server *mcp.Server
	// preview is what is listed until there is a connection.
	preview catalog.Offer

	mu     sync.Mutex
	client *instanceClient
	// waiters counts the calls that wait on each page, so that it is shown only once.
	waiters map[string]int
}

// Serve answers one host until it goes away or ctx ends.
func Serve(ctx context.Context, transport mcp.Transport, o Options) error {
	b := &bridge{Options: o, preview: catalog.Preview(), waiters: map[string]int{}}
	b.server = mcp.NewServer(&mcp.Implementation{Name: "satchel", Title: "Satchel", Version: app.Version()}, &mcp.ServerOptions{
		Instructions: b.preview.Instructions + bridgeInstructions,
		Capabilities: &mcp.ServerCapabilities{
			Tools:     &mcp.ToolCapabilities{ListChanged: true},
			Resources: &mcp.ResourceCapabilities{ListChanged: true},
		},
	})
	b.addBridgeTools()
	b.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(call context.Context, method string, request mcp.Request) (mcp.Result, error) {
			// Cancel calls on shutdown: the SDK waits for them, and one may wait minutes for the owner.
			call, cancel := context.WithCancel(call)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			return b.route(call, method, request, next)
		}
	})
	err := b.server.Run(ctx, transport)
	if ctx.Err() != nil {
		err = nil
	}
	if b.client != nil {
		err = errors.Join(err, b.client.close())
	}
	return err
}

func (b *bridge) route(ctx context.Context, method string, request mcp.Request, next mcp.MethodHandler) (mcp.Result, error) {
	switch r := request.(type) {
	case *mcp.ListToolsRequest:
		own, err := next(ctx, method, request)
		if list, ok := own.(*mcp.ListToolsResult); ok && err == nil {
			list.Cacheable, list.Tools = uncached, append(b.instanceTools(ctx, r.ClientInfo()), list.Tools...)
		}
		return own, err
	case *mcp.CallToolRequest:
		if !isBridgeTool(r.Params.Name) {
			return b.callInstance(ctx, r)
		}
	case *mcp.ListResourcesRequest:
		return b.listResources(ctx, r), nil
	case *mcp.ListResourceTemplatesRequest:
		return b.listTemplates(ctx, r), nil
	case *mcp.ReadResourceRequest:
		return b.readResource(ctx, r)
	}
	return next(ctx, method, request)
}

// clientFor creates the client on first use, since the host's name comes with a request.
func (b *bridge) clientFor(ctx context.Context, info *mcp.Implementation) (*instanceClient, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.client != nil {
		return b.client, nil
	}
	name, profile := identify(info)
	client := &signin.Client{Instance: b.Instance, Name: name, Profile: profile, CallbackPort: b.CallbackPort}
	client.TokenStore = &signin.TokenStore{Dir: TokenDir(b.DataDir), NoKeyring: b.NoKeyring}
	var private *privateSandbox
	if b.Instance.Origin == "" {
		var err error
		if private, err = startSandbox(ctx, b.DataDir, profile); err != nil {
			return nil, err
		}
		// The OS keyring may prompt the user, and these tokens guard only play money.
		client.Instance, client.TokenStore = private.instance, &signin.TokenStore{Dir: TokenDir(private.dir), NoKeyring: true}
	}
	b.client = newInstanceClient(client, b.Token, private)
	return b.client, nil
}
