package dynamo

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/adapter"
)

// Attribute names are short because their bytes count towards capacity units.
const (
	attrPartition = "pk"
	attrSort      = "sk"
	attrVersion   = "v"
	attrFormat    = "f"
	attrData      = "d"
	attrPacked    = "z"
	attrList      = "l"
	attrPosition  = "p"
	attrExpiry    = "x"
	attrCount     = "n"

	listIndex = "lists"
	// counterSuffix keeps counters out of every partition that holds items.
	counterSuffix = adapter.Reserved + "counter"
)

type attributes = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func binary(b []byte) types.AttributeValue { return &types.AttributeValueMemberB{Value: b} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func version(v store.Version) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatUint(uint64(v), 10)}
}

func textOf(value types.AttributeValue) string {
	if s, ok := value.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}

func binaryOf(value types.AttributeValue) []byte {
	if b, ok := value.(*types.AttributeValueMemberB); ok {
		return b.Value
	}
	return nil
}

// digitsOf gives "0" for an attribute that is absent.
func digitsOf(value types.AttributeValue) string {
	if n, ok := value.(*types.AttributeValueMemberN); ok {
		return n.Value
	}
	return "0"
}

func encodeKey(key store.Key) attributes {
	return attributes{attrPartition: text(key.Partition), attrSort: text(key.Sort)}
}

func decodeKey(stored attributes) store.Key {
	return store.Key{Partition: textOf(stored[attrPartition]), Sort: textOf(stored[attrSort])}
}

func encode(item store.Item) attributes {
	stored := encodeKey(item.Key)
	stored[attrVersion] = version(item.Version)
	stored[attrFormat] = number(int64(item.Format))
	if packed := pack(item.Data); len(packed) < len(item.Data) {
		stored[attrPacked] = binary(packed)
	} else if len(item.Data) > 0 {
		stored[attrData] = binary(item.Data)
	}
	if item.Listing.List != "" {
		stored[attrList] = text(item.Listing.List)
		stored[attrPosition] = binary([]byte(adapter.Position(item)))
	}
	if !item.ExpiresAt.IsZero() {
		stored[attrExpiry] = number(adapter.ExpirySeconds(item.ExpiresAt))
	}
	return stored
}

func decode(stored attributes) (store.Item, error) {
	item := store.Item{Key: decodeKey(stored), Data: binaryOf(stored[attrData])}
	v, versionErr := strconv.ParseUint(digitsOf(stored[attrVersion]), 10, 64)
	format, formatErr := strconv.Atoi(digitsOf(stored[attrFormat]))
	expirySeconds, expiryErr := strconv.ParseInt(digitsOf(stored[attrExpiry]), 10, 64)
	var packedErr error
	if packed := binaryOf(stored[attrPacked]); packed != nil {
		item.Data, packedErr = unpack(packed)
	}
	if errors.Join(versionErr, formatErr, expiryErr, packedErr) != nil || v == 0 {
		return item, fmt.Errorf("dynamo: %v was not written by Satchel", item.Key)
	}
	item.Version, item.Format, item.ExpiresAt = store.Version(v), format, adapter.ExpiryTime(expirySeconds)
	if position := binaryOf(stored[attrPosition]); position != nil {
		item.Listing = store.Listing{List: textOf(stored[attrList]), At: adapter.PositionTime(position)}
	}
	return item, nil
}
