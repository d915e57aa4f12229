package api

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

func echo[T any](_ context.Context, _ *access.Caller, in T) (T, error) { return in, nil }

func spender() *access.Caller {
	caller := &access.Caller{Via: access.OAuth, Actor: account.Actor{Role: account.User}}
	caller.Connection.Value.Scopes = []connection.Scope{connection.Read, connection.Spend}
	return caller
}

func outcomeOf[Out any](t *testing.T, class access.Class, handler func() (Out, error)) Outcome {
	t.Helper()
	op := operation(Operation{Class: class}, func(context.Context, *access.Caller, none) (Out, error) { return handler() })
	return op.Call(t.Context(), spender(), Given(nil))
}

func TestAFaultyDeclarationDoesNotRegister(t *testing.T) {
	for flaw, declared := range map[string]Operation{
		"has no access class":   {ID: "new"},
		"names an unknown role": {ID: "new", Class: access.Read, Role: "ADMINISTRATOR"},
		"cannot be a tool":      {ID: "new", Class: access.Owner, Tool: true},
		"is declared twice":     {ID: "list_wallets", Class: access.Public},
	} {
		t.Run(flaw, func(t *testing.T) {
			defer func() {
				if message, _ := recover().(string); !strings.Contains(message, flaw) {
					t.Errorf("registering gave %q", message)
				}
			}()
			New(Services{}).register(operation(declared, echo[none]))
		})
	}
}

func TestAFailedCallReturnsOnlyItsPaymentOrPurchase(t *testing.T) {
	refused, budget := fault.New(fault.BudgetExceeded, "No."), &ledger.Budget{LimitSats: 5}
	const problem = `{"error":{"code":"BUDGET_EXCEEDED","message":"No.","retryable":false}`
	for want, outcome := range map[string]Outcome{
		problem + `}`: outcomeOf(t, access.Spend, func() (payment.Receipt, error) { return payment.Receipt{}, refused }),
		problem + `,"budget":{"limitSats":5,"spentLast24hSats":0,"remainingSats":0}}`: outcomeOf(t, access.Spend, func() (payment.Receipt, error) {
			return payment.Receipt{Budget: budget}, refused
		}),
		problem + `,"status":"FAILED","paymentId":"pay_1",`: outcomeOf(t, access.Spend, func() (payment.Receipt, error) {
			return payment.Receipt{Status: ledger.Failed, PaymentID: "pay_1"}, refused
		}),
		problem + `,"payment":{"status":"SUCCEEDED",`: outcomeOf(t, access.Spend, func() (purchase.Result, error) {
			return purchase.Result{Payment: &payment.Receipt{Status: ledger.Succeeded}}, refused
		}),
	} {
		if !strings.HasPrefix(string(outcome.JSON), want) {
			t.Errorf("got  %s\nwant %s", outcome.JSON, want)
		}
	}
	if outcome := outcomeOf(t, access.Read, func() (done, error) { return ok(refused) }); string(outcome.JSON) != problem+"}" {
		t.Errorf("a failed call kept its result: %s", outcome.JSON)
	}
}

func TestABugInASpendNeverInvitesARetry(t *testing.T) {
	for bug, handler := range map[string]func() (payment.Receipt, error){
		"a panic":           func() (payment.Receipt, error) { panic("after the money left") },
		"an encoding error": func() (payment.Receipt, error) { return payment.Receipt{CreatedAt: time.Unix(1<<40, 0)}, nil },
	} {
		problem := outcomeOf(t, access.Spend, handler).Problem
		if problem == nil || problem.Code != fault.Internal || problem.Retryable || !strings.Contains(problem.Message, "Do not pay again") {
			t.Errorf("%s gave %+v", bug, problem)
		}
		if problem := outcomeOf(t, access.Read, handler).Problem; problem == nil || !problem.Retryable {
			t.Errorf("%s in a read gave %+v", bug, problem)
		}
	}
}

func TestUnvettedErrorsAreNotShown(t *testing.T) {
	outcome := outcomeOf(t, access.Read, func() (done, error) { return ok(errors.New("table satchel-prod is gone")) })
	if strings.Contains(string(outcome.JSON), "satchel-prod") || outcome.Problem.Code != fault.Internal {
		t.Errorf("got %s", outcome.JSON)
	}
}
