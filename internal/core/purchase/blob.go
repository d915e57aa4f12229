package purchase

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// partBytes, encrypted and in base64, fits in one stored item.
	partBytes = 256 << 10
	// partCopies of a part are in memory while it is read.
	partCopies   = 4
	blobKeyBytes = 32
)

// blob is bytes of any length. It is only ever stored sealed, and holds the key
// to its parts, so that a rotation need not rewrite them.
type blob struct {
	Size int64 `json:"size"`
	// Start is the first page. The rest is in parts.
	Start []byte `json:"start,omitempty"`
	ID    string `json:"id,omitempty"`
	Key   []byte `json:"key,omitempty"`
}

func (b *blob) partAt(accountID string, n int64) *store.Record[box] {
	return store.At[box](keyOf(accountID, "part#"+b.ID+"#"+strconv.FormatInt(n, 10)))
}

func (b *blob) cipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(b.Key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// writeBlob stores what follows the first page, a part at a time.
func (s *Service) writeBlob(ctx context.Context, accountID string, r io.Reader, until time.Time) (b blob, err error) {
	b.Start, err = io.ReadAll(io.LimitReader(r, pageBytes))
	if b.Size = int64(len(b.Start)); err != nil || b.Size < pageBytes {
		return b, err
	}
	b.ID, b.Key = rand.Text(), make([]byte, blobKeyBytes)
	_, _ = rand.Read(b.Key) // It never fails.
	aead, err := b.cipher()
	for n, plain := int64(0), make([]byte, partBytes); err == nil; n++ {
		size, _ := io.ReadFull(r, plain) // A body in memory can only end.
		if size == 0 {
			break
		}
		b.Size += int64(size)
		part := b.partAt(accountID, n)
		part.Value = box{Sealed: aead.Seal(nil, nil, plain[:size], []byte(part.Key.Sort)), Until: until} //nolint:gosec // This AEAD draws its own nonce.
		err = persist(ctx, func() error {
			err := store.Save(ctx, s.Store, part.Put())
			if errors.Is(err, store.ErrConflict) { // An earlier try may have been applied.
				stored := b.partAt(accountID, n)
				if store.Load(ctx, s.Store, stored) == nil && stored.Exists() {
					return nil
				}
			}
			return err
		})
	}
	return b, err
}

// deleteBlob frees the parts early. One that it fails to delete still expires.
func (s *Service) deleteBlob(ctx context.Context, accountID string, b blob) {
	for n := int64(0); n*partBytes < b.Size-int64(len(b.Start)); n++ {
		if part := b.partAt(accountID, n); store.Load(ctx, s.Store, part) == nil && part.Exists() {
			_ = store.Save(ctx, s.Store, part.Delete())
		}
	}
}

// readBlob returns a reader that holds one part at a time.
func (s *Service) readBlob(ctx context.Context, accountID string, b blob) *io.SectionReader {
	load := func(n int64) ([]byte, error) {
		part := b.partAt(accountID, n)
		if err := store.Load(ctx, s.Store, part); err != nil {
			return nil, err
		}
		if !part.Exists() {
			return nil, errNoContent
		}
		aead, err := b.cipher()
		if err != nil {
			return nil, err
		}
		return aead.Open(nil, nil, part.Value.Sealed, []byte(part.Key.Sort))
	}
	return io.NewSectionReader(&blobReader{startBytes: int64(len(b.Start)), start: b.Start, load: load}, 0, b.Size)
}

type blobReader struct {
	start      []byte
	startBytes int64
	load       func(n int64) ([]byte, error)
	// part is the one of that number, if it is not nil.
	part   []byte
	number int64
}

// ReadAt must be kept within the blob's size.
func (r *blobReader) ReadAt(p []byte, offset int64) (done int, err error) {
	if offset < r.startBytes {
		done = copy(p, r.start[offset:])
	}
	for done < len(p) {
		rest := offset + int64(done) - r.startBytes
		if r.part == nil || r.number != rest/partBytes {
			r.number = rest / partBytes
			if r.part, err = r.load(r.number); err != nil {
				return done, err
			}
		}
		done += copy(p[done:], r.part[rest%partBytes:])
	}
	return done, nil
}
