// Package api declares each operation once. The declaration yields its REST
// route, its OpenAPI entry and its MCP tool or gateway entry, and all of them
// run it through Operation.Call.
package api

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
)

// Operation is one thing that a caller can ask for.
type Operation struct {
	// ID is also the tool's name.
	ID    string
	Title string
	// Description is what a model reads before it calls.
	Description string
	Tag         string

	Class access.Class
	// Role is the least role. Empty means any.
	Role account.Role

	// Route is a ServeMux pattern with a method. Its wildcards name arguments.
	// Only the gateway tools have none.
	Route string
	// LNURL marks a route that wallets call: see lnurl.go.
	LNURL bool
	// Created makes the REST answer a 201.
	Created bool
	// Tool puts the operation in tools/list. Listed or not, it can be called by its ID.
	Tool bool
	// OnlyFor leaves a tool out of other callers' lists.
	OnlyFor Audience
	// OpenWorld says that it contacts hosts other than the instance and the owner's wallets.
	OpenWorld bool

	input, output reflect.Type
	schema        func() *huma.Schema
	handle        func(context.Context, *access.Caller, Arguments) (any, error)
}

// operation completes a declaration with its handler, whose types give the
// schemas. Those are made on first use, so an operation costs start-up nothing.
func operation[In, Out any](op Operation, handler func(context.Context, *access.Caller, In) (Out, error)) *Operation {
	op.input, op.output = reflect.TypeFor[In](), reflect.TypeFor[Out]()
	op.schema = sync.OnceValue(func() *huma.Schema { return inputSchemas{}.Schema(op.input, false, "") })
	op.handle = func(ctx context.Context, caller *access.Caller, arguments Arguments) (any, error) {
		input, err := bind[In](op.schema(), arguments)
		if err != nil {
			return nil, err
		}
		result, err := handler(ctx, caller, input)
		if err != nil {
			return partialResult(result), err
		}
		return result, nil
	}
	return &op
}

// partialResult is the part of a failed call's result that is returned with
// the error: a payment, a purchase or a budget, and otherwise nothing.
func partialResult(result any) any {
	if result == nil || reflect.ValueOf(result).IsZero() {
		return nil
	}
	switch kept := result.(type) {
	case payment.Receipt:
		return kept.BesideError()
	case purchase.Result:
		return kept
	default:
		return nil
	}
}

// InputSchema returns the JSON Schema of the arguments.
func (op *Operation) InputSchema() *huma.Schema { return op.schema() }

// ReadOnly reports whether the operation leaves the account and its money as they were.
func (op *Operation) ReadOnly() bool { return op.Class == access.Public || op.Class == access.Read }

// Destructive reports whether a host should ask its user first.
func (op *Operation) Destructive() bool { return op.Pays() || op.ID == gatewayWrite }

// Pays reports whether the operation can send a payment.
func (op *Operation) Pays() bool { return op.Class == access.Spend && op.ID != requestBudget }

// OpenTo reports whether the caller's credential and role reach the operation.
func (op *Operation) OpenTo(caller *access.Caller) bool { return caller.Sees(op.Class, op.Role) }

// Call authorizes the caller, checks the arguments and runs the operation.
// Arguments are read last, so that a caller without access learns only that.
func (op *Operation) Call(ctx context.Context, caller *access.Caller, arguments func() (Arguments, error)) Outcome {
	return op.recoverPanic(func() Outcome { return op.outcome(op.run(ctx, caller, arguments)) })
}

// recoverPanic turns a panic into an internal failure. The MCP SDK calls from a
// goroutine of its own, where a panic would end the process.
func (op *Operation) recoverPanic(call func() Outcome) (outcome Outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			outcome = op.internalFailure(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	return call()
}

func (op *Operation) run(ctx context.Context, caller *access.Caller, arguments func() (Arguments, error)) (any, error) {
	if err := caller.Authorize(op.Class, op.Role); err != nil {
		return nil, err
	}
	given, err := arguments()
	if err != nil {
		return nil, err
	}
	return op.handle(ctx, caller, given)
}

func (op *Operation) successStatus() int {
	if op.Created {
		return http.StatusCreated
	}
	return http.StatusOK
}

func (op *Operation) methodAndPath() (method, path string) {
	method, path, _ = strings.Cut(op.Route, " ")
	return method, path
}
