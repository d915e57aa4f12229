package mcp

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/api"
)

const walletURIPrefix = "satchel://wallet/"

// walletView is a resource that each wallet has, read through an operation.
type walletView struct{ name, title, operationID string }

var walletViews = []walletView{
	{"balance", "Balance", "wallet_get_balance"},
	{"transactions", "Latest transactions", "wallet_list_transactions"},
}

func (v walletView) uri(walletID string) string { return walletURIPrefix + walletID + "/" + v.name }

func (v walletView) template() *sdk.ResourceTemplate {
	return &sdk.ResourceTemplate{URITemplate: v.uri("{id}"), Name: "wallet-" + v.name, Title: v.title + " of a wallet", MIMEType: jsonType}
}

// readableViews returns the views whose operations the caller may use.
func (e *endpoint) readableViews(caller *access.Caller) []walletView {
	return slices.DeleteFunc(slices.Clone(walletViews), func(v walletView) bool { return !e.API.Operation(v.operationID).OpenTo(caller) })
}

// walletResources lists each readable view of each of the caller's wallets.
func (e *endpoint) walletResources(caller *access.Caller) (resources []*sdk.Resource) {
	for _, v := range e.readableViews(caller) {
		for _, wallet := range caller.Wallets() {
			resources = append(resources, &sdk.Resource{
				URI: v.uri(wallet.ID), Name: wallet.ID + "-" + v.name, Title: v.title + " of " + wallet.Name, MIMEType: jsonType,
			})
		}
	}
	return resources
}

func templates(views []walletView) []*sdk.ResourceTemplate {
	list := make([]*sdk.ResourceTemplate, len(views))
	for i, v := range views {
		list[i] = v.template()
	}
	return list
}

func (e *endpoint) readView(v walletView) sdk.ResourceHandler {
	return func(ctx context.Context, request *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		ctx, caller := requestOf(ctx)
		uri := request.Params.URI
		walletID, _, _ := strings.Cut(strings.TrimPrefix(uri, walletURIPrefix), "/")
		if walletID == "" { // The operation would read the default wallet.
			return nil, sdk.ResourceNotFoundError(uri)
		}
		op, started := e.API.Operation(v.operationID), time.Now()
		outcome := op.Call(ctx, caller, api.Given(api.Arguments{"walletId": walletID}))
		e.log(ctx, "resource read", op, caller, outcome, time.Since(started))
		switch problem := outcome.Problem; {
		case problem == nil:
			return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{Text: string(outcome.JSON)}}}, nil
		case problem.Code == fault.WalletNotFound:
			return nil, sdk.ResourceNotFoundError(uri)
		case problem.Retryable:
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: problem.Message, Data: outcome.JSON}
		default:
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: problem.Message, Data: outcome.JSON}
		}
	}
}
