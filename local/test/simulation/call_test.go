package simulation_test

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
)

// call is one request by an agent or an owner. It travels in the context, so
// that the oracle knows whose commits and questions it sees.
type call struct {
	// connectionID is empty for the owner.
	connectionID, key, repeatOf string
	dollars                     string
	// The rest is guarded by the oracle's mutex.
	sent      *attempt
	questions []*question
}

type callKey struct{}

func (c *call) begin() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithValue(context.Background(), callKey{}, c), callTime)
}

func callIn(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	return c
}

// question is a lookup or a listing, and the result that reached the call, if any.
type question struct {
	wallet *wallet
	params any
	result json.RawMessage
}

func (o *oracle) asked(c *call, to *wallet, params any) *question {
	o.mu.Lock()
	defer o.mu.Unlock()
	c.questions = append(c.questions, &question{wallet: to, params: params})
	return c.questions[len(c.questions)-1]
}

func (o *oracle) heard(q *question, result json.RawMessage) {
	o.mu.Lock()
	defer o.mu.Unlock()
	q.result = result
}

// walletAnswer is what a wallet told a call about an attempt.
type walletAnswer string

const (
	notAsked          walletAnswer = "was not asked"
	saidNothing       walletAnswer = "gave no state"
	saidFailed        walletAnswer = "said failed"
	saidPendingOrPaid walletAnswer = "said pending or paid"
)

// answerAbout reads the last answer to the call that gave a state for the attempt's hash.
func (c *call) answerAbout(a *attempt) walletAnswer {
	answer := notAsked
	for _, q := range c.questions {
		params, _ := json.Marshal(q.params) //nolint:errchkjson // The link has encoded them.
		if q.wallet != a.wallet {
			continue
		}
		if answer == notAsked && (bytes.Contains(params, []byte(a.Hash)) || bytes.Contains(q.result, []byte(a.Hash))) {
			answer = saidNothing
		}
		if stated := stateIn(q.result, a.Hash); stated != saidNothing {
			answer = stated
		}
	}
	return answer
}

func stateIn(result json.RawMessage, paymentHash string) walletAnswer {
	type shown struct {
		Type, State, Preimage string
		Hash                  string `json:"payment_hash"`
	}
	var either struct {
		shown
		Transactions []shown
	}
	_ = json.Unmarshal(result, &either) // No result shows nothing.
	answer := saidNothing
	for _, tx := range append(either.Transactions, either.shown) {
		switch {
		case tx.Hash != paymentHash || tx.Type != "outgoing":
		case tx.State == "pending" || bolt11.ProvesPayment(tx.Preimage, paymentHash):
			return saidPendingOrPaid
		case tx.State == "failed":
			answer = saidFailed
		}
	}
	return answer
}
