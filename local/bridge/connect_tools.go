package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/bridge/signin"
	"github.com/satchel-mcp/satchel/local/sandbox"
)

const (
	connectTool    = "satchel_connect"
	disconnectTool = "satchel_disconnect"
	statusTool     = "satchel_connection_status"

	consentState = "consent"
)

var errUsesFixedToken = fault.New(fault.Forbidden, "This bridge uses the agent key or API token in SATCHEL_TOKEN, so it neither connects nor disconnects. The owner can remove that variable from its configuration.")

func isBridgeTool(name string) bool {
	return slices.Contains([]string{connectTool, disconnectTool, statusTool}, name)
}

func (b *bridge) addBridgeTools() {
	add := func(name, title, description string, handle func(context.Context, *mcp.CallToolRequest, *instanceClient) *mcp.CallToolResult) {
		b.server.AddTool(&mcp.Tool{
			Name: name, Title: title, Description: description,
			InputSchema: json.RawMessage(`{"type":"object","properties":{},"additionalProperties":false}`),
			Annotations: &mcp.ToolAnnotations{Title: title, ReadOnlyHint: name == statusTool, DestructiveHint: new(false), OpenWorldHint: new(false)},
		}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var arguments object
			_ = json.Unmarshal(r.Params.Arguments, &arguments) // Anything but an object counts as no arguments.
			for argument := range arguments {
				return failure(fault.New(fault.InvalidArgument, "%s takes no arguments, and was given %.40q.", name, argument)), nil
			}
			l, err := b.clientFor(ctx, r.ClientInfo())
			if err != nil {
				return failure(err), nil
			}
			return handle(ctx, r, l), nil
		})
	}
	add(connectTool, "Connect to Satchel", "Opens the consent page, where the owner chooses what this app may do, and waits for their answer. "+
		"Other tools do this by themselves when there is no connection. Call it when the owner wants to connect anew, for example to allow spending.", b.reconnect)
	add(disconnectTool, "Disconnect from Satchel", "Revokes this app's connection at the instance and forgets its tokens.", b.disconnect)
	add(statusTool, "Satchel connection status", "Says which instance this app uses, whether it is connected, and with what permissions and budget. It never opens a page.", b.status)
}

// connect asks the owner for consent. It returns nil once there is a connection,
// and otherwise the result to give the host.
func (b *bridge) connect(ctx context.Context, r *mcp.CallToolRequest, l *instanceClient) *mcp.CallToolResult {
	consent, err := l.beginConsent(ctx, r.Params.RequestState == consentState, b.notifyListsChanged)
	if err != nil {
		return failure(err)
	}
	ask, err := b.promptOwner(ctx, r, browserPrompt{
		url: consent.URL, message: "Choose what this app may do with your Satchel wallet.", state: consentState,
		timeout: b.ConsentWait, waitForOwner: consent.Wait,
	})
	switch {
	case err == nil:
		return ask
	case errors.Is(err, signin.ErrDenied), errors.Is(err, errLinkDeclined):
		return failure(fault.New(fault.Forbidden, "The owner chose not to connect, and nothing was done. Ask them before you try again."))
	case errors.Is(err, errPromptTimedOut) && elicitsURLs(r):
		return failure(fault.New(fault.Unauthenticated, "The owner has not finished connecting, and nothing was done. Call again once they have."))
	case errors.Is(err, errPromptTimedOut), errors.Is(err, errNotShown):
		notYet := fault.New(fault.Unauthenticated, "Satchel is not connected yet, and nothing was done. Give the owner authorizationUrl, unchanged, to open in a browser on this computer. Call again once they have approved.")
		return resultOf(object{"error": problemOf(notYet), "authorizationUrl": consent.URL})
	default:
		return failure(err)
	}
}

func (b *bridge) reconnect(ctx context.Context, r *mcp.CallToolRequest, l *instanceClient) *mcp.CallToolResult {
	if l.fixedToken != "" {
		return failure(errUsesFixedToken)
	}
	if early := b.connect(ctx, r, l); early != nil {
		return early
	}
	return b.status(ctx, r, l)
}

func (b *bridge) disconnect(ctx context.Context, r *mcp.CallToolRequest, l *instanceClient) *mcp.CallToolResult {
	if l.fixedToken != "" {
		return failure(errUsesFixedToken)
	}
	l.cancelConsent()
	if err := l.client.SignOut(ctx); err != nil && !errors.Is(err, signin.ErrSignedOut) {
		return failure(err)
	}
	b.notifyListsChanged()
	return b.status(ctx, r, l)
}

// status asks the instance, since the owner may have revoked the connection there.
func (b *bridge) status(ctx context.Context, _ *mcp.CallToolRequest, l *instanceClient) *mcp.CallToolResult {
	var info *mcp.CallToolResult
	err := l.do(ctx, toolCall("get_instance_info", nil, &info))
	fields := object{"instanceUrl": l.client.Origin, "connected": err == nil}
	if l.sandbox != nil {
		fields["sandboxUrl"] = l.client.Origin + sandbox.Path
	}
	switch {
	case errors.Is(err, signin.ErrSignedOut):
	case err != nil:
		return resultOf(object{"instanceUrl": l.client.Origin, "error": problemOf(err)})
	case info.IsError:
		return info
	default:
		fields["sandbox"], fields["connection"] = fieldsOf(info)["sandbox"], fieldsOf(info)["connection"]
	}
	return resultOf(fields)
}
