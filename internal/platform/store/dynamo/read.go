package dynamo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/adapter"
)

const maxBatchGet = 100

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	// DynamoDB refuses a batch that names a key twice, or an impossible one.
	found := make(map[store.Key]store.Item, len(keys))
	wanted := make([]attributes, 0, len(keys))
	for _, key := range keys {
		if _, seen := found[key]; !seen && adapter.ValidKey(key) {
			wanted = append(wanted, encodeKey(key))
		}
		found[key] = store.Item{Key: key}
	}
	err := inBatches(ctx, wanted, maxBatchGet, func(batch []attributes) ([]attributes, error) {
		out, err := s.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
			RequestItems: map[string]types.KeysAndAttributes{*s.table: {Keys: batch, ConsistentRead: new(true)}},
		})
		if err != nil {
			return nil, err
		}
		for _, stored := range out.Responses[*s.table] {
			if found[decodeKey(stored)], err = decode(stored); err != nil {
				return nil, err
			}
		}
		return out.UnprocessedKeys[*s.table].Keys, nil
	})
	if err != nil {
		return nil, err
	}
	items := make([]store.Item, len(keys))
	for i, key := range keys {
		items[i] = found[key]
	}
	return items, nil
}

// inBatches sends all of the requests, and again what each answer left unprocessed.
func inBatches[T any](ctx context.Context, all []T, size int, send func([]T) (unprocessed []T, err error)) error {
	for batch := range slices.Chunk(all, size) {
		for stalls := 0; ; {
			left, err := send(batch)
			if err != nil {
				return err
			}
			if len(left) == 0 {
				break
			}
			if len(left) == len(batch) {
				if stalls++; stalls == maxAttempts {
					return fmt.Errorf("dynamo: %d items are still unprocessed", len(left))
				}
			}
			select {
			case <-time.After(backoff(stalls)):
				batch = left
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// Query implements store.Store.
func (s *Store) Query(ctx context.Context, r store.Range) (store.Page[store.Item], error) {
	span, err := adapter.Items(r)
	if err != nil {
		return store.Page[store.Item]{}, err
	}
	return fill(ctx, s, span, &dynamodb.QueryInput{
		KeyConditionExpression:    new(attrPartition + " = :name AND " + attrSort + " BETWEEN :low AND :high"),
		ExpressionAttributeValues: attributes{":name": text(r.Partition), ":low": text(span.Low), ":high": text(span.High)},
		ScanIndexForward:          new(!r.Descending),
		ConsistentRead:            new(true),
	}, func(stored attributes) (string, store.Item, error) {
		item, err := decode(stored)
		return item.Key.Sort, item, err
	})
}

// Listed implements store.Store.
func (s *Store) Listed(ctx context.Context, r store.ListRange) (store.Page[store.Key], error) {
	span, err := adapter.Entries(r)
	if err != nil {
		return store.Page[store.Key]{}, err
	}
	return fill(ctx, s, span, &dynamodb.QueryInput{
		IndexName:                 new(listIndex),
		KeyConditionExpression:    new(attrList + " = :name AND " + attrPosition + " BETWEEN :low AND :high"),
		ExpressionAttributeValues: attributes{":name": text(r.List), ":low": binary([]byte(span.Low)), ":high": binary([]byte(span.High))},
		ScanIndexForward:          new(!r.Descending),
	}, func(stored attributes) (string, store.Key, error) {
		return string(binaryOf(stored[attrPosition])), decodeKey(stored), nil
	})
}

// fill repeats a query until the page is full, since an answer stops at 1 MB.
func fill[T any](ctx context.Context, s *Store, span *adapter.Span[T], query *dynamodb.QueryInput,
	parse func(attributes) (position string, entry T, err error),
) (store.Page[T], error) {
	query.TableName = s.table
	for more := span.Low <= span.High; more; {
		query.Limit = new(span.Wanted())
		out, err := s.client.Query(ctx, query)
		if err != nil {
			return store.Page[T]{}, err
		}
		for _, stored := range out.Items {
			position, entry, err := parse(stored)
			if err != nil || !span.Add(position, entry) {
				return span.Page(), err
			}
		}
		query.ExclusiveStartKey, more = out.LastEvaluatedKey, len(out.LastEvaluatedKey) > 0
	}
	return span.Page(), nil
}
