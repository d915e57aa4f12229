// Package function assembles an instance inside a Lambda function.
package function

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/app/cloud"
	"github.com/satchel-mcp/satchel/internal/transport/apigateway"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// startTimeout is under Lambda's 10 s limit on initialization, so that the cause gets logged.
const startTimeout = 9 * time.Second

// Serve answers API Gateway's events with one group of routes. It never returns.
func Serve(routes func(*app.App, *http.ServeMux)) {
	a := start()
	handler := a.Handler(func(mux *http.ServeMux) { routes(a, mux) })
	lambda.Start(apigateway.Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r)
		a.Wallets.Monitor.Wait()
	})))
}

// start exits if the instance cannot be assembled. Lambda then tries again at
// the next invocation.
func start() *app.App {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	a, err := assemble(ctx)
	cancel()
	if err != nil {
		edge.NewLogger(os.Stderr, slog.LevelError).Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	return a
}

func assemble(ctx context.Context) (*app.App, error) {
	config, err := app.ConfigFromEnv()
	if err != nil {
		return nil, err
	}
	for flag, value := range map[string]string{"endpoint": config.Endpoint, "dynamodb-table": config.DynamoDBTable} {
		if value == "" {
			return nil, app.BadSetting(flag, errors.New("a function needs it"))
		}
	}
	account, err := cloud.Open(ctx)
	if err != nil {
		return nil, err
	}
	adapters := app.Adapters{Store: account.Table(config.DynamoDBTable)}
	if adapters.Keys, err = loadKeys(ctx, account, config.KeySecret); err != nil {
		return nil, fmt.Errorf("read the key: %w", err)
	}
	if config.MailFrom != "" {
		adapters.Mail = newSES(account, config.MailFrom)
	}
	a, err := app.New(ctx, config, adapters)
	if err != nil {
		return nil, err
	}
	if listener := os.Getenv(listenerVariable); listener != "" {
		to := newHandOff(listener, account, a.Log)
		a.Payments.HandOff, a.Purchases.HandOff, a.Notify.HandOff = to.listen, to.fetch, to.deliverSoon
	}
	return a, nil
}
