package mcp

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/transport/api"
)

const (
	approvalInput = "approval"
	statePurpose  = "mcp request state"
	// stateLifetime outlasts an approval, so that a late retry still learns how it ended.
	stateLifetime = 30 * time.Minute
)

var errBadState = &jsonrpc.Error{
	Code:    jsonrpc.CodeInvalidParams,
	Message: "This requestState has expired or belongs to another call, so this request did nothing. Look for the payment with wallet_list_payments before you pay again.",
}

// run makes the call or, given the state of an earlier one, finishes that.
func (c toolCall) run(ctx context.Context) (api.Outcome, error) {
	if c.request.Params.RequestState == "" {
		return c.op.Call(ctx, c.caller, c.arguments), nil
	}
	paymentID, genuine := c.openState()
	if !genuine {
		return api.Outcome{}, errBadState
	}
	arguments, _ := c.arguments() // The state vouches for them.
	// "accept" says only that the user opened the link. Approving happens on the page.
	response, _ := c.request.Params.InputResponses[approvalInput].(*sdk.ElicitResult)
	return c.API.Resume(ctx, c.caller, c.op, arguments, paymentID, response != nil && response.Action == "accept"), nil
}

// result keeps an approval link from the model when the host can show it to the user.
func (c toolCall) result(ctx context.Context, outcome api.Outcome) (sdk.Result, error) {
	waiting, resumed := outcome.Awaiting(), c.request.Params.RequestState != ""
	switch {
	case waiting == nil || !resumed && !c.hostOpensLinks(ctx):
		return toolResult(outcome), nil
	case resumed || c.op.Class != access.Spend:
		return toolResult(c.op.WithoutApprovalLinks(outcome)), nil
	default:
		return c.elicit(waiting)
	}
}

func (c toolCall) elicit(waiting *payment.Receipt) (sdk.Result, error) {
	// The payee's words stay out of a prompt that the host shows as ours.
	link := &sdk.ElicitParams{
		Mode: "url", URL: waiting.ApprovalURL,
		Message: fmt.Sprintf("A payment of %d sats waits for your approval in Satchel. Nothing is sent until you approve it there.", waiting.AmountSats),
	}
	if c.request.ProtocolVersion() >= revisionWithoutHandshake {
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{approvalInput: link}, RequestState: c.signState(waiting.PaymentID)}, nil
	}
	link.ElicitationID = waiting.PaymentID
	data, err := json.Marshal(map[string]any{"elicitations": []*sdk.ElicitParams{link}})
	if err != nil {
		return nil, err
	}
	// The model may be shown this message in place of a result.
	message := fmt.Sprintf("Payment %s is %s. %s", waiting.PaymentID, waiting.Status, waiting.Message)
	return nil, &jsonrpc.Error{Code: sdk.CodeURLElicitationRequired, Message: message, Data: data}
}

// signState ties a payment to this connection, tool and arguments, for a time.
func (c toolCall) signState(paymentID string) string {
	expiry := strconv.FormatInt(c.Now().Add(stateLifetime).Unix(), 10)
	mac := c.Keys.MAC(statePurpose, c.stateParts(paymentID, expiry)...)
	return paymentID + "." + expiry + "." + base64.RawURLEncoding.EncodeToString(mac)
}

func (c toolCall) openState() (paymentID string, genuine bool) {
	paymentID, rest, _ := strings.Cut(c.request.Params.RequestState, ".")
	expiry, signature, _ := strings.Cut(rest, ".")
	mac, badMAC := base64.RawURLEncoding.Strict().DecodeString(signature)
	expiresAt, badExpiry := strconv.ParseInt(expiry, 10, 64)
	return paymentID, badMAC == nil && badExpiry == nil && c.Now().Unix() < expiresAt &&
		c.Keys.VerifyMAC(mac, statePurpose, c.stateParts(paymentID, expiry)...)
}

func (c toolCall) stateParts(paymentID, expiry string) []string {
	// Encoded again, arguments have one order and spacing. Unreadable ones become
	// null, which matches no call that was signed.
	arguments, _ := c.arguments()
	canonical, _ := json.Marshal(arguments)
	return []string{c.caller.AccountID, c.caller.ConnectionID, c.op.ID, string(canonical), paymentID, expiry}
}
