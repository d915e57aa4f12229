// Package dynamo is the store in one DynamoDB table, which template.yaml defines.
package dynamo

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// The SDK's own waits are sized for batch jobs. A request has seconds in all.
const (
	maxAttempts  = 8
	firstBackoff = 20 * time.Millisecond
	maxBackoff   = 500 * time.Millisecond
)

// Store implements store.Store.
type Store struct {
	client  *dynamodb.Client
	table   *string
	retryer *retry.Standard
}

// New returns the store in an existing table. It makes no request.
func New(config aws.Config, table string) *Store {
	retryer := retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = maxAttempts
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
		o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(throttledTransaction))
	})
	client := dynamodb.NewFromConfig(config, func(o *dynamodb.Options) { o.Retryer = retryer })
	return &Store{client: client, table: &table, retryer: retryer}
}

// Close lets a caller treat both adapters alike. There is nothing to release.
func (s *Store) Close() error { return nil }

func backoff(attempt int) time.Duration {
	return rand.N(min(firstBackoff<<min(attempt, maxAttempts), maxBackoff)) //nolint:gosec // Jitter.
}

// throttledTransaction spots throttling that is reported as a cancellation,
// which the SDK would not retry.
func throttledTransaction(err error) aws.Ternary {
	if cancelledFor(err, "ThrottlingError", "ProvisionedThroughputExceeded") && !conflicted(err) {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

// conflicted reports whether the last attempt of a write failed its condition or overlapped a transaction.
func conflicted(err error) bool {
	_, failedCondition := errors.AsType[*types.ConditionalCheckFailedException](err)
	_, hitTransaction := errors.AsType[*types.TransactionConflictException](err)
	return failedCondition || hitTransaction || cancelledFor(err, "ConditionalCheckFailed", "TransactionConflict")
}

func cancelledFor(err error, codes ...string) bool {
	cancelled, ok := errors.AsType[*types.TransactionCanceledException](err)
	return ok && slices.ContainsFunc(cancelled.CancellationReasons, func(reason types.CancellationReason) bool {
		return slices.Contains(codes, aws.ToString(reason.Code))
	})
}

// retryWatcher watches the SDK's retries of one write. An attempt that DynamoDB did
// not reject may have been applied. Its retry then fails the condition, which
// must not be reported as a conflict.
type retryWatcher struct {
	*retry.Standard
	mayHaveApplied bool
}

func (a *retryWatcher) watch(o *dynamodb.Options) { o.Retryer = a }

// RetryDelay is called with the error of each attempt that another follows.
func (a *retryWatcher) RetryDelay(attempt int, err error) (time.Duration, error) {
	_, inProgress := errors.AsType[*types.TransactionInProgressException](err)
	answer, answered := errors.AsType[*awshttp.ResponseError](err)
	if inProgress || !answered || answer.HTTPStatusCode() != http.StatusBadRequest {
		a.mayHaveApplied = true
	}
	return a.Standard.RetryDelay(attempt, err)
}
