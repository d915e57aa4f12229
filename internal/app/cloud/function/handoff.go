package function

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/satchel-mcp/satchel/internal/app/cloud"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
)

// listenerVariable names the reconcile function, in the functions that answer requests.
const listenerVariable = "SATCHEL_RECONCILE_FUNCTION"

// handOff gives work to the reconcile function, because this one is frozen as
// soon as it has answered.
type handOff struct {
	client   *lambda.Client
	function string
	log      *slog.Logger
}

func (h handOff) invoke(ctx context.Context, event reconcileEvent) error {
	payload, err := json.Marshal(event)
	if err == nil {
		_, err = h.client.Invoke(ctx, &lambda.InvokeInput{FunctionName: &h.function, InvocationType: types.InvocationTypeEvent, Payload: payload})
	}
	return err
}

func (h handOff) listen(ctx context.Context, ref payment.Ref) {
	if err := h.invoke(ctx, reconcileEvent{Listen: &ref}); err != nil {
		h.log.ErrorContext(ctx, "a late reply may go unheard, and the payment will be looked up", "paymentId", ref.PaymentID, "error", err)
	}
}

func (h handOff) fetch(ctx context.Context, job purchase.Job) {
	job.Release()
	if err := h.invoke(ctx, reconcileEvent{Fetch: &job}); err != nil {
		h.log.ErrorContext(ctx, "a paid request was not handed off, and a call that waits for it will try again", "accountId", job.AccountID, "error", err)
	}
}

func newHandOff(function string, account cloud.Account, log *slog.Logger) handOff {
	return handOff{lambda.NewFromConfig(account.Config), function, log}
}
