package bolt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/adapter"
)

// Everything is in one bucket, because a commit rewrites a path of pages in
// each bucket that it touches. The first byte of a key says what it is:
//
//	i partition ff sort   header, list, data   an item
//	c partition ff sort   header, sum          a counter
//	l list ff position    the item's key       an entry of a list
//	x seconds key         nothing              when an item or a counter expires
var bucketName = []byte("satchel")

const (
	itemKind    = "i"
	counterKind = "c"
	listKind    = "l"
	expiryKind  = "x"
	// separator is in no valid UTF-8.
	separator = "\xff"

	headerBytes = 30
	intBytes    = 8
)

func fileKey(kind string, key store.Key) []byte {
	return []byte(kind + key.Partition + separator + key.Sort)
}

func parseKey(raw []byte) store.Key {
	partition, sort, _ := strings.Cut(string(raw[1:]), separator)
	return store.Key{Partition: partition, Sort: sort}
}

func listKey(item store.Item) []byte {
	return []byte(listKind + item.Listing.List + separator + adapter.Position(item))
}

func expiryKey(at time.Time, key []byte) []byte {
	return append(appendInt([]byte(expiryKind), adapter.ExpirySeconds(at)), key...)
}

//nolint:gosec // Formats and the lengths of list names are small.
func encode(item store.Item) []byte {
	raw := make([]byte, 0, headerBytes+len(item.Listing.List)+len(item.Data))
	raw = binary.BigEndian.AppendUint64(raw, uint64(item.Version))
	raw = appendInt(raw, adapter.ExpirySeconds(item.ExpiresAt))
	raw = appendInt(raw, item.Listing.At.UnixMilli())
	raw = binary.BigEndian.AppendUint32(raw, uint32(item.Format))
	raw = binary.BigEndian.AppendUint16(raw, uint16(len(item.Listing.List)))
	return append(append(raw, item.Listing.List...), item.Data...)
}

// decode takes nil for an absent item. The result's Data is still the file's
// memory, which is valid only inside the transaction.
func decode(key store.Key, raw []byte) (store.Item, error) {
	item := store.Item{Key: key}
	if raw == nil {
		return item, nil
	}
	dataStart := headerBytes
	if len(raw) >= headerBytes {
		dataStart += int(binary.BigEndian.Uint16(raw[28:]))
	}
	if len(raw) < dataStart {
		return item, fmt.Errorf("bolt: %v is damaged", key)
	}
	item.Version = store.Version(binary.BigEndian.Uint64(raw))
	item.ExpiresAt = adapter.ExpiryTime(readInt(raw[8:]))
	item.Format = int(binary.BigEndian.Uint32(raw[24:]))
	if list := raw[headerBytes:dataStart]; len(list) > 0 {
		item.Listing = store.Listing{List: string(list), At: time.UnixMilli(readInt(raw[16:])).UTC()}
	}
	item.Data = raw[dataStart:]
	return item, nil
}

func decodeCopy(key store.Key, raw []byte) (store.Item, error) {
	return decode(key, bytes.Clone(raw))
}

func appendInt(raw []byte, n int64) []byte { return binary.BigEndian.AppendUint64(raw, uint64(n)) } //nolint:gosec // Two's complement.

func readInt(raw []byte) int64 { return int64(binary.BigEndian.Uint64(raw)) } //nolint:gosec // Two's complement.
