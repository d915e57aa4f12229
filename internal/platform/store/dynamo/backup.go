package dynamo

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/adapter"
)

const maxBatchWrite = 25

// Export visits every item, for a backup. It is not a snapshot: a commit made
// meanwhile may be seen in part.
func (s *Store) Export(ctx context.Context, visit func(store.Item) error) error {
	pages := dynamodb.NewScanPaginator(s.client, &dynamodb.ScanInput{TableName: s.table, ConsistentRead: new(true)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, stored := range page.Items {
			if strings.HasSuffix(decodeKey(stored).Partition, counterSuffix) {
				continue
			}
			item, err := decode(stored)
			if err != nil {
				return err
			}
			if err := visit(item); err != nil {
				return err
			}
		}
	}
	return nil
}

// Import stores items as they are, over any with the same keys, for a restore.
func (s *Store) Import(ctx context.Context, items []store.Item) error {
	puts := make([]types.WriteRequest, len(items))
	for i, item := range items {
		if err := adapter.CheckItem(item); err != nil {
			return err
		}
		puts[i].PutRequest = &types.PutRequest{Item: encode(item)}
	}
	return inBatches(ctx, puts, maxBatchWrite, func(batch []types.WriteRequest) ([]types.WriteRequest, error) {
		out, err := s.client.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{*s.table: batch}})
		if err != nil {
			return nil, err
		}
		return out.UnprocessedItems[*s.table], nil
	})
}
