package mcp

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/transport/api"
)

const (
	approvalInput = "approval"
	statePurpose  = "mcp request state"
	// stateLifetime is longer than an approval lasts, so that a late retry still gets the outcome.
	stateLifetime = 30 * time.Minute
)

var errBadState = &jsonrpc.Error{
	Code:    jsonrpc.CodeInvalidParams,
	Message: "This requestState has expired or belongs to another call, so this request did nothing. Look for the payment with wallet_list_payments before you pay again.",
}

// run calls the operation. With a requestState it resumes the call that issued the state.
func (c toolCall) run(ctx context.Context) (api.Outcome, error) {
	if c.request.Params.RequestState == "" {
		return c.op.Call(ctx, c.caller, c.arguments), nil
	}
	paymentID, valid := c.verifyState()
	if !valid {
		return api.Outcome{}, errBadState
	}
	arguments, _ := c.arguments() // The state was signed over these arguments, so they parse.
	// "accept" says only that the user opened the link. Approving happens on the page.
	response, _ := c.request.Params.InputResponses[approvalInput].(*sdk.ElicitResult)
	return c.API.Resume(ctx, c.caller, c.op, arguments, paymentID, response != nil && response.Action == "accept"), nil
}

// result gives the outcome to the host. If the host can show an approval link to
// its user, the link is kept out of what the model reads.
func (c toolCall) result(outcome api.Outcome) *sdk.CallToolResult {
	waiting, resumed := outcome.Awaiting(), c.request.Params.RequestState != ""
	switch {
	case waiting == nil || !resumed && !c.hostOpensLinks():
		return toolResult(outcome)
	case resumed || c.op.Class != access.Spend:
		return toolResult(c.op.WithoutApprovalLinks(outcome))
	}
	link := &sdk.ElicitParams{Mode: "url", URL: waiting.ApprovalURL, Message: waiting.Prompt}
	return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{approvalInput: link}, RequestState: c.signState(waiting.ID)}
}

// hostOpensLinks reports whether the host takes URL elicitation in a result.
// Revision 2025-11-25 has only error -32042, after which VS Code waits for a
// completion notification that a stateless server cannot send.
func (c toolCall) hostOpensLinks() bool {
	host := c.request.ClientCapabilities()
	return c.request.ProtocolVersion() >= revisionWithoutHandshake && host != nil && host.Elicitation != nil && host.Elicitation.URL != nil
}

// signState returns a requestState that binds the payment to this connection, tool and arguments.
func (c toolCall) signState(paymentID string) string {
	expiry := strconv.FormatInt(c.Now().Add(stateLifetime).Unix(), 10)
	mac := c.Keys.MAC(statePurpose, c.stateParts(paymentID, expiry)...)
	return paymentID + "." + expiry + "." + base64.RawURLEncoding.EncodeToString(mac)
}

func (c toolCall) verifyState() (paymentID string, valid bool) {
	paymentID, rest, _ := strings.Cut(c.request.Params.RequestState, ".")
	expiry, signature, _ := strings.Cut(rest, ".")
	mac, badMAC := base64.RawURLEncoding.Strict().DecodeString(signature)
	expiresAt, badExpiry := strconv.ParseInt(expiry, 10, 64)
	return paymentID, badMAC == nil && badExpiry == nil && c.Now().Unix() < expiresAt &&
		c.Keys.VerifyMAC(mac, statePurpose, c.stateParts(paymentID, expiry)...)
}

func (c toolCall) stateParts(paymentID, expiry string) []string {
	// Encoding the arguments again makes their order and spacing canonical. Invalid
	// ones become null, which matches no signed state.
	arguments, _ := c.arguments()
	canonical, _ := json.Marshal(arguments)
	return []string{c.caller.AccountID, c.caller.ConnectionID, c.op.ID, string(canonical), paymentID, expiry}
}
