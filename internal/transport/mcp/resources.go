package mcp

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/api"
)

const walletURIPrefix = "satchel://wallet/"

// resource is a view of each wallet, read through an operation.
type resource struct{ name, title, operationID string }

var resources = []resource{
	{"balance", "Balance", "wallet_get_balance"},
	{"transactions", "Latest transactions", "wallet_list_transactions"},
}

func (r resource) uri(walletID string) string { return walletURIPrefix + walletID + "/" + r.name }

func (r resource) template() *sdk.ResourceTemplate {
	return &sdk.ResourceTemplate{URITemplate: r.uri("{id}"), Name: "wallet-" + r.name, Title: r.title + " of a wallet", MIMEType: jsonType}
}

func (e *endpoint) resourcesOf(caller *access.Caller) []resource {
	var open []resource
	for _, r := range resources {
		if e.API.Operation(r.operationID).OpenTo(caller) {
			open = append(open, r)
		}
	}
	return open
}

func (e *endpoint) listResources(caller *access.Caller) *sdk.ListResourcesResult {
	list := &sdk.ListResourcesResult{Cacheable: e.cacheable(), Resources: []*sdk.Resource{}}
	for _, r := range e.resourcesOf(caller) {
		for _, wallet := range caller.Wallets() {
			list.Resources = append(list.Resources, &sdk.Resource{
				URI: r.uri(wallet.ID), Name: wallet.ID + "-" + r.name, Title: r.title + " of " + wallet.Name, MIMEType: jsonType,
			})
		}
	}
	return list
}

func (e *endpoint) listResourceTemplates(caller *access.Caller) *sdk.ListResourceTemplatesResult {
	list := &sdk.ListResourceTemplatesResult{Cacheable: e.cacheable(), ResourceTemplates: []*sdk.ResourceTemplate{}}
	for _, r := range e.resourcesOf(caller) {
		list.ResourceTemplates = append(list.ResourceTemplates, r.template())
	}
	return list
}

func (e *endpoint) readResource(ctx context.Context, caller *access.Caller, uri string) (sdk.Result, error) {
	walletID, _, _ := strings.Cut(strings.TrimPrefix(uri, walletURIPrefix), "/")
	for _, r := range resources {
		if walletID == "" || uri != r.uri(walletID) {
			continue
		}
		op, started := e.API.Operation(r.operationID), time.Now()
		outcome := op.Call(ctx, caller, api.Given(api.Arguments{"walletId": walletID}))
		e.log(ctx, "resource read", op, caller, outcome, time.Since(started))
		if outcome.Problem == nil {
			contents := &sdk.ResourceContents{URI: uri, MIMEType: jsonType, Text: string(outcome.JSON)}
			return &sdk.ReadResourceResult{Cacheable: e.cacheable(), Contents: []*sdk.ResourceContents{contents}}, nil
		}
		if outcome.Problem.Code != fault.WalletNotFound {
			code := int64(jsonrpc.CodeInvalidParams)
			if outcome.Problem.Retryable {
				code = jsonrpc.CodeInternalError
			}
			return nil, &jsonrpc.Error{Code: code, Message: outcome.Problem.Message, Data: json.RawMessage(outcome.JSON)}
		}
	}
	return nil, sdk.ResourceNotFoundError(uri)
}
