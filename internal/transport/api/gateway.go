package api

import (
	"context"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	gatewayRead  = "api_read"
	gatewayWrite = "api_write"
)

// The gateway tools reach operations that have no tool of their own, which
// keeps the list that every chat pays for short.
func (r *Registry) gatewayOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "api_list_operations", Title: "Find other operations", Tag: "gateway",
			Description: "Find what no other tool covers (past invoices, another address's invoice, settings), to run with api_read or api_write. Making an invoice needs the write scope.",
			Class:       access.Public, Tool: true,
		}, r.listOperations),
		operation(Operation{
			ID: gatewayRead, Title: "Run a read operation", Tag: "gateway",
			Description: "Run a public or read operation from api_list_operations.",
			Class:       access.Public, Tool: true, OpenWorld: true,
		}, r.forward(gatewayRead)),
		operation(Operation{
			ID: gatewayWrite, Title: "Run a write operation", Tag: "gateway",
			Description: "Run an operation from api_list_operations whose access is write, such as renaming or removing a wallet. It cannot pay.",
			Class:       access.Write, Tool: true,
		}, r.forward(gatewayWrite)),
	}
}

// gateway names the tool that runs op, if any does. Spending stays with its
// own tools, so that a host's permission for a gateway tool never covers it.
func (op *Operation) gateway() string {
	switch {
	case op.Route == "":
		return ""
	case op.ReadOnly():
		return gatewayRead
	case op.Class == access.Write:
		return gatewayWrite
	default:
		return ""
	}
}

type operationSearch struct {
	Query  string `json:"query,omitempty" maxLength:"200" doc:"Words that must all match"`
	Tag    string `json:"tag,omitempty"`
	Access string `json:"access,omitempty" enum:"public,read,write"`
	Limit  int    `json:"limit,omitempty" minimum:"1"`
}

type operationList struct {
	Total      int                `json:"total"`
	Operations []operationSummary `json:"operations"`
}

type operationSummary struct {
	OperationID string       `json:"operationId"`
	Description string       `json:"description"`
	Tag         string       `json:"tag"`
	Access      access.Class `json:"access"`
	InputSchema *huma.Schema `json:"inputSchema"`
}

func (r *Registry) listOperations(_ context.Context, caller *access.Caller, search operationSearch) (operationList, error) {
	list := operationList{Operations: []operationSummary{}}
	limit := store.MaxPageSize
	if search.Limit > 0 {
		limit = min(search.Limit, limit)
	}
	for _, op := range r.operations {
		if op.gateway() == "" || !op.OpenTo(caller) || !search.matches(op) {
			continue
		}
		if list.Total++; list.Total <= limit {
			list.Operations = append(list.Operations, operationSummary{op.ID, op.Description, op.Tag, op.Class, op.InputSchema()})
		}
	}
	return list, nil
}

func (s operationSearch) matches(op *Operation) bool {
	text := strings.ToLower(op.ID + " " + op.Title + " " + op.Description)
	for word := range strings.FieldsSeq(strings.ToLower(s.Query)) {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return (s.Tag == "" || strings.EqualFold(s.Tag, op.Tag)) && (s.Access == "" || s.Access == string(op.Class))
}

type forwarded struct {
	OperationID string    `json:"operationId"`
	Params      Arguments `json:"params,omitempty"`
}

func (r *Registry) forward(tool string) func(context.Context, *access.Caller, forwarded) (any, error) {
	return func(ctx context.Context, caller *access.Caller, call forwarded) (any, error) {
		op := r.Operation(call.OperationID)
		switch {
		case op == nil || op.Route == "":
			return nil, fault.New(fault.NotFound, "There is no operation %s. api_list_operations lists them.", quote(call.OperationID))
		case op.Class == access.Spend:
			return nil, fault.New(fault.Forbidden, "%s never spends. Use the %s tool, which needs the spend scope.", tool, op.ID)
		case op.Class == access.Owner:
			return nil, fault.New(fault.Forbidden, "Only the owner can do that, in Satchel's web app.")
		case op.gateway() != tool:
			return nil, fault.New(fault.Forbidden, "%s is a %s operation. Run it with %s.", op.ID, op.Class, op.gateway())
		}
		return op.run(ctx, caller, Given(call.Params))
	}
}
