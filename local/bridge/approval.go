package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/bridge/signin"
)

const (
	awaitingApproval = "AWAITING_APPROVAL"
	// approvalState prefixes a payment's ID in a requestState. It is not signed,
	// because a forged one can only read a status.
	approvalState   = "approval:"
	statusPollEvery = time.Second

	checkLater = "Do not pay it again, or by another route. Check it later with wallet_payment_status."
)

// awaitApproval shows the owner a payment that waits for them, and answers with
// what became of it. It only ever reads the payment's status. first is the
// instance's answer to the spend call, which a resumed call no longer has.
func (b *bridge) awaitApproval(ctx context.Context, r *mcp.CallToolRequest, l *instanceClient, p payment, first *mcp.CallToolResult) *mcp.CallToolResult {
	arguments, _ := json.Marshal(object{"paymentId": p.id}) // A string always encodes.
	var latest *mcp.CallToolResult
	ask, err := b.promptOwner(ctx, r, browserPrompt{
		url: p.approvalURL, message: "A payment is waiting for your approval.", state: approvalState + p.id, timeout: b.ApprovalWait,
		waitForOwner: func(ctx context.Context) error {
			for {
				status := new(mcp.CallToolResult)
				if err := l.do(ctx, toolCall("wallet_payment_status", arguments, &status)); errors.Is(err, signin.ErrSignedOut) {
					return err
				}
				switch paymentIn(status).status {
				case "": // Any other failure to read says nothing about the payment.
				case awaitingApproval, "PENDING":
					latest = status
				default:
					latest = status
					return nil
				}
				if err := sleep(ctx, statusPollEvery); err != nil {
					return err
				}
			}
		},
	})
	switch {
	case ask != nil:
		return ask
	case first != nil && errors.Is(err, errNotShown):
		return first
	case errors.Is(err, signin.ErrSignedOut):
		latest = resultOf(object{"status": "UNKNOWN", "paymentId": p.id, "message": "The connection ended while this payment waited for approval. Do not pay it again: ask the owner what became of it."})
	case latest == nil:
		latest = resultOf(object{"status": awaitingApproval, "paymentId": p.id, "approvalUrl": p.approvalURL, "message": "The owner was asked to approve this payment. " + checkLater})
	}
	if paymentIn(latest).status == awaitingApproval && elicitsURLs(r) {
		fields := maps.Clone(fieldsOf(latest))
		delete(fields, "approvalUrl")
		fields["message"] = "The owner was offered the approval page and has not decided. " + checkLater
		latest = resultOf(fields)
	}
	// wallet_payment_status reports FAILED as a plain result, but a spend tool reports it as an error.
	if paymentIn(latest).status == "FAILED" {
		fields := maps.Clone(fieldsOf(latest))
		code, _ := fields["failureCode"].(string)
		fields["error"] = problemOf(fault.New(fault.Code(code), "%v", fields["message"]))
		latest = resultOf(fields)
	}
	return shapeForTool(r.Params.Name, latest)
}

// shapeForTool puts a payment where the tool's own result would have it.
func shapeForTool(tool string, status *mcp.CallToolResult) *mcp.CallToolResult {
	if tool != "l402_fetch" {
		return status
	}
	paid := maps.Clone(fieldsOf(status))
	fields := object{"payment": paid}
	if status.IsError {
		fields["error"] = paid["error"]
		delete(paid, "error")
	} else {
		fields["message"] = "Once the payment has succeeded, call l402_fetch again with the same arguments for the content. That pays nothing more."
	}
	return resultOf(fields)
}
