package api

import (
	"bytes"
	"encoding/json"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// Outcome is the answer to a call, the same over MCP and REST.
type Outcome struct {
	// JSON is one redacted object: the result, the error, or a payment or budget
	// with the error beside it.
	JSON []byte
	// Result is nil when there is only an error.
	Result any
	// Problem is nil on success. Cause is the error behind it, for logs.
	Problem *edge.Problem
	Cause   error
}

// Payment returns the one payment that the result is about, or nil.
func (o Outcome) Payment() *payment.Receipt {
	switch result := o.Result.(type) {
	case payment.Receipt:
		return &result
	case purchase.Result:
		return result.Payment
	default:
		return nil
	}
}

func (op *Operation) outcome(result any, cause error) Outcome {
	outcome := Outcome{Result: result, Cause: cause}
	if cause != nil {
		outcome.Problem = new(edge.ProblemOf(cause))
	}
	if err := outcome.encode(); err != nil {
		return op.internalFailure(err)
	}
	return outcome
}

// internalFailure reports a failure outside the operation's handler. A spend
// operation may have sent the payment by then, so its error is not retryable.
func (op *Operation) internalFailure(cause error) Outcome {
	problem := edge.ProblemOf(cause)
	if op.Pays() {
		problem.Retryable, problem.RetryAfterSeconds = false, 0
		problem.Message = "Satchel could not finish this call, and the payment may have been sent. Do not pay again: look for it with wallet_list_payments."
	}
	outcome := Outcome{Problem: &problem, Cause: cause}
	_ = outcome.encode() // A problem alone always encodes.
	return outcome
}

func (o *Outcome) encode() error {
	var members [][]byte
	if o.Problem != nil {
		problem, err := marshal(o.Problem)
		if err != nil {
			return err
		}
		members = append(members, append([]byte(`"error":`), problem...))
	}
	if o.Result != nil {
		object, err := marshal(o.Result)
		if err != nil {
			return err
		}
		if inner := object[1 : len(object)-1]; len(inner) > 0 {
			members = append(members, inner)
		}
	}
	o.JSON = append(append([]byte{'{'}, bytes.Join(members, []byte{','})...), '}')
	if _, showsKey := o.Result.(grantWithKey); !showsKey {
		o.JSON = redact.JSON(o.JSON)
	}
	return nil
}

// marshal leaves & < > as they are, since a model copies links from this text.
func marshal(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(buffer.Bytes()), err
}
