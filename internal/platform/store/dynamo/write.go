package dynamo

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/adapter"
)

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, writes ...store.Write) error {
	if err := adapter.CheckWrites(writes); err != nil || len(writes) == 0 {
		return err
	}
	retries := &retryWatcher{Standard: s.retryer}
	var err error
	if len(writes) == 1 && writes[0].Action == store.Put {
		err = s.put(ctx, writes[0], retries) // half the price of a transaction
	} else {
		err = s.transact(ctx, writes, retries)
	}
	switch {
	case !conflicted(err):
		return err
	case retries.mayHaveApplied:
		return fmt.Errorf("dynamo: an unanswered attempt may have been applied before this: %w", err)
	default:
		return store.ErrConflict
	}
}

func (s *Store) put(ctx context.Context, write store.Write, retries *retryWatcher) error {
	expression, values := condition(write)
	_, err := s.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: s.table, Item: encode(write.Item), ConditionExpression: expression, ExpressionAttributeValues: values,
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	}, retries.watch)
	if failed, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok && retries.mayHaveApplied &&
		digitsOf(failed.Item[attrVersion]) == digitsOf(version(write.Item.Version)) {
		return nil // The stored version is this write's, so an earlier attempt was applied.
	}
	return err
}

// transact leaves the client token to the SDK, which keeps one for all attempts,
// so that DynamoDB answers the retry of an applied transaction with success.
func (s *Store) transact(ctx context.Context, writes []store.Write, retries *retryWatcher) error {
	parts := make([]types.TransactWriteItem, len(writes))
	for i, write := range writes {
		expression, values := condition(write)
		switch write.Action {
		case store.Put:
			parts[i].Put = &types.Put{
				TableName: s.table, Item: encode(write.Item), ConditionExpression: expression, ExpressionAttributeValues: values,
			}
		case store.Delete:
			parts[i].Delete = &types.Delete{
				TableName: s.table, Key: encodeKey(write.Item.Key), ConditionExpression: expression, ExpressionAttributeValues: values,
			}
		case store.Check:
			parts[i].ConditionCheck = &types.ConditionCheck{
				TableName: s.table, Key: encodeKey(write.Item.Key), ConditionExpression: expression, ExpressionAttributeValues: values,
			}
		}
	}
	_, err := s.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: parts}, retries.watch)
	return err
}

func condition(write store.Write) (expression *string, values attributes) {
	if write.If == store.Absent {
		return new("attribute_not_exists(" + attrPartition + ")"), nil
	}
	return new(attrVersion + " = :v"), attributes{":v": version(write.If)}
}

// Add implements store.Store. A retry after a lost answer may add twice, which
// makes a limit stricter and never looser.
func (s *Store) Add(ctx context.Context, key store.Key, n int64, expiresAt time.Time) (int64, error) {
	if !adapter.ValidKey(key) {
		return 0, adapter.ErrBadKey
	}
	key.Partition += counterSuffix
	out, err := s.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName:        s.table,
		Key:              encodeKey(key),
		UpdateExpression: new("ADD " + attrCount + " :n SET " + attrExpiry + " = :x"),
		// TTL ignores a time of zero, as it does any that is over five years past.
		ExpressionAttributeValues: attributes{":n": number(n), ":x": number(adapter.ExpirySeconds(expiresAt))},
		ReturnValues:              types.ReturnValueUpdatedNew,
	})
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(digitsOf(out.Attributes[attrCount]), 10, 64)
}
