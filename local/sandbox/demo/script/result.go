package script

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Result is a tool's answer. It names the commonest fields itself, and not with
// Satchel's types, so that a change to the contract shows. Decode reads the rest.
type Result struct {
	IsError bool   `json:"-"`
	JSON    string `json:"-"`

	Error struct {
		Code, Message, Rule string
		Retryable           bool
	}
	Budget struct{ LimitSats, SpentLast24hSats, RemainingSats int64 }

	Status, PaymentID, WalletID, PaymentHash, Preimage, Payee, ApprovalURL, Message, Bolt11 string
	AmountSats, FeesPaidSats, BalanceSats                                                   int64
	AlreadyPaid, Settled                                                                    bool

	HTTPStatus int
	Body       string
	// Media is any image or audio that came after the text.
	Media mcp.Content `json:"-"`
	// Payment is what l402_fetch paid, and Payments a page of wallet_list_payments.
	Payment  *Result
	Payments []Result
}

// ReadResult also checks that the structured content and the one text block agree.
func ReadResult(answer *mcp.CallToolResult) (Result, error) {
	result := Result{IsError: answer.IsError}
	if len(answer.Content) == 2 {
		result.Media = answer.Content[1]
	}
	if len(answer.Content) == 1 || len(answer.Content) == 2 {
		if text, ok := answer.Content[0].(*mcp.TextContent); ok {
			result.JSON = text.Text
		}
	}
	var text, structured any
	encoded, _ := json.Marshal(answer.StructuredContent) //nolint:errchkjson // It came from JSON.
	if result.Decode(&text) != nil || json.Unmarshal(encoded, &structured) != nil || !reflect.DeepEqual(text, structured) {
		return result, fmt.Errorf("the text %s is not the structured content %s", result.JSON, encoded)
	}
	err := result.Decode(&result)
	return result, err
}

// Decode reads the whole result into another type.
func (r Result) Decode(into any) error { return json.Unmarshal([]byte(r.JSON), into) }

// Outcome is a payment's status or, where there is none, the error's code.
func (r Result) Outcome() string {
	if r.Status != "" {
		return r.Status
	}
	return r.Error.Code
}

func (r Result) String() string { return r.JSON }
