package function

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/satchel-mcp/satchel/internal/app/cloud"
	"github.com/satchel-mcp/satchel/internal/core/payment"
)

// listenerVariable names the reconcile function, in the functions that can pay.
const listenerVariable = "SATCHEL_RECONCILE_FUNCTION"

// handOffTo has another function listen for a payment's reply, because this one
// is frozen as soon as it has answered.
func handOffTo(listener string, account cloud.Account, log *slog.Logger) func(context.Context, payment.Ref) {
	client := lambda.NewFromConfig(account.Config)
	return func(ctx context.Context, ref payment.Ref) {
		event, err := json.Marshal(reconcileEvent{Listen: &ref})
		if err == nil {
			_, err = client.Invoke(ctx, &lambda.InvokeInput{FunctionName: &listener, InvocationType: types.InvocationTypeEvent, Payload: event})
		}
		if err != nil {
			log.ErrorContext(ctx, "a late reply may go unheard, and the payment will be looked up", "paymentId", ref.PaymentID, "error", err)
		}
	}
}
