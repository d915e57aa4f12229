// Package backup copies every record of a store to a file and back, in one
// format for both kinds of store. It needs no key, so secrets stay sealed.
//
// The file is JSON lines: a header, one line for each record, and a last line
// with the SHA-256 of all the others.
package backup

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	format       = 1
	maxLineBytes = 1 << 20
)

// Store is a store whose items can be copied out and in as they are.
type Store interface {
	store.Store
	Export(ctx context.Context, visit func(store.Item) error) error
	Import(ctx context.Context, items []store.Item) error
}

// line is a header, a record or the end, by which of its fields are set.
type line struct {
	Backup  int       `json:"satchelBackup,omitempty"`
	TakenAt time.Time `json:"takenAt,omitzero"`

	Partition string          `json:"partition,omitempty"`
	Sort      string          `json:"sort,omitempty"`
	Version   store.Version   `json:"version,omitempty,string"`
	Format    int             `json:"format,omitempty"`
	List      string          `json:"list,omitempty"`
	ListedAt  time.Time       `json:"listedAt,omitzero"`
	ExpiresAt time.Time       `json:"expiresAt,omitzero"`
	Data      json.RawMessage `json:"data,omitempty"`

	Checksum string `json:"sha256,omitempty"`
}

// Summary describes a whole backup.
type Summary struct {
	TakenAt  time.Time
	Records  int
	Checksum string
}

// Write writes a backup of from.
func Write(ctx context.Context, w io.Writer, from Store, now time.Time) error {
	buffered, sum := bufio.NewWriter(w), sha256.New()
	lines := json.NewEncoder(io.MultiWriter(buffered, sum))
	if err := lines.Encode(line{Backup: format, TakenAt: now.UTC().Truncate(time.Second)}); err != nil {
		return err
	}
	err := from.Export(ctx, func(item store.Item) error {
		return lines.Encode(line{
			Partition: item.Key.Partition, Sort: item.Key.Sort, Version: item.Version, Format: item.Format,
			List: item.Listing.List, ListedAt: item.Listing.At.UTC(), ExpiresAt: item.ExpiresAt.UTC(), Data: item.Data,
		})
	})
	if err != nil {
		return err
	}
	return errors.Join(lines.Encode(line{Checksum: hex.EncodeToString(sum.Sum(nil))}), buffered.Flush())
}

// Check reads a backup through, and fails unless it is whole.
func Check(r io.Reader) (Summary, error) { return read(r, func(store.Item) error { return nil }) }

var errNotABackup = errors.New("it is not a Satchel backup as satchel backup wrote it. Unpack it if it is compressed, and keep it in UTF-8")

// read visits each record. The checksum is verified only after the last.
// Line endings and blank lines, which copying may change, are not summed.
func read(r io.Reader, visit func(store.Item) error) (Summary, error) {
	var summary Summary
	lines, sum, started := bufio.NewScanner(r), sha256.New(), false
	lines.Buffer(nil, maxLineBytes)
	for number := 1; lines.Scan(); number++ {
		text := bytes.Trim(lines.Bytes(), " \t\r\ufeff")
		if len(text) == 0 {
			continue
		}
		var l line
		err := json.Unmarshal(text, &l)
		switch {
		case !started && l.Backup > format || l.Format > store.Format:
			return summary, errors.New("a newer version of Satchel wrote it. Restore it with that version")
		case !started && (err != nil || l.Backup == 0):
			return summary, errNotABackup
		case !started:
			started, summary.TakenAt = true, l.TakenAt
		case err != nil || summary.Checksum != "":
			return summary, fmt.Errorf("it is damaged at line %d", number)
		case l.Checksum != "":
			if summary.Checksum = hex.EncodeToString(sum.Sum(nil)); l.Checksum != summary.Checksum {
				return summary, errors.New("it was changed after it was written: its checksum does not match")
			}
		default:
			summary.Records++
			if err := visit(l.item()); err != nil {
				return summary, err
			}
		}
		sum.Write(text)
		sum.Write([]byte{'\n'})
	}
	switch err := lines.Err(); {
	case !started && (err == nil || errors.Is(err, bufio.ErrTooLong)):
		return summary, errNotABackup
	case err == nil && summary.Checksum == "":
		return summary, errors.New("it is cut short: its last line is missing")
	default:
		return summary, err
	}
}

func (l line) item() store.Item {
	return store.Item{
		Key: store.Key{Partition: l.Partition, Sort: l.Sort}, Version: l.Version, Format: l.Format,
		Listing: store.Listing{List: l.List, At: l.ListedAt}, ExpiresAt: l.ExpiresAt, Data: l.Data,
	}
}
