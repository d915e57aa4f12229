package purchase

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	maxListedFiles = 20
	locationSuffix = ".location"
)

// File is kept content as its owner sees it.
type File struct {
	ID        string
	MediaType string
	IsText    bool
	// IsLocation means that it holds only the link that the server gave.
	IsLocation bool
	Bytes      int64
	// Status is the server's, and Whole is false if only the start arrived.
	Status    int
	Whole     bool
	KeptUntil time.Time
}

func (c *content) file() File {
	return File{ID: c.ID, MediaType: c.MediaType, IsText: c.Kind == textKind, Bytes: cmp.Or(int64(len(c.Original)), c.Blob.Size), Status: c.Status, Whole: c.whole(), KeptUntil: c.Until}
}

// locationFile is OriginalLocation as a file of its own.
func (c *content) locationFile() File {
	return File{ID: c.ID + locationSuffix, IsText: true, IsLocation: true, Bytes: int64(len(c.OriginalLocation)), Whole: true, KeptUntil: c.Until}
}

var errNotOwner = fault.New(fault.Forbidden, "Only the owner can do this, in the web app.")

// Files lists the newest of what is kept for a payment.
func (s *Service) Files(ctx context.Context, caller *access.Caller, paymentID string) (files []File, _ error) {
	if caller.Via != access.Cookie {
		return nil, errNotOwner
	}
	from := contentAt(caller.AccountID, paymentID+".").Key
	page, err := store.Query[box](ctx, s.Store, store.Range{Partition: from.Partition, Prefix: from.Sort, Descending: true, Paging: store.Paging{Limit: maxListedFiles}})
	if err != nil {
		return nil, err
	}
	// The links come last, so many answers can leave them off the page.
	heads, links := page.Items, ownersLinksAt(caller.AccountID, paymentID)
	if len(heads) == maxListedFiles && heads[len(heads)-1].Key != links.Key {
		if err := store.Load(ctx, s.Store, links); err != nil {
			return nil, err
		}
		heads = append(heads, links)
	}
	for _, head := range heads {
		if !s.Now().Add(briefTime).Before(head.Value.Until) {
			continue
		}
		var c content
		if err := s.open(head.Key, head.Value.Sealed, &c); err != nil {
			return nil, err
		}
		if c.Blob.Size > 0 {
			files = append(files, c.file())
		}
		if c.OriginalLocation != "" {
			files = append(files, c.locationFile())
		}
	}
	return files, nil
}

// Download opens kept content for its owner. The reader uses ctx.
func (s *Service) Download(ctx context.Context, caller *access.Caller, contentID string) (File, io.ReadSeeker, error) {
	if caller.Via != access.Cookie {
		return File{}, nil, errNotOwner
	}
	contentID, wantsLocation := strings.CutSuffix(contentID, locationSuffix)
	c, err := s.loadContent(ctx, contentAt(caller.AccountID, contentID))
	if err == nil {
		err = s.Egress.Hold(ctx, partCopies*partBytes)
	}
	switch {
	case err != nil:
		return File{}, nil, err
	case wantsLocation && c.OriginalLocation == "":
		return File{}, nil, errNoContent
	case wantsLocation:
		return c.locationFile(), strings.NewReader(c.OriginalLocation), nil
	case c.Original != nil:
		return c.file(), bytes.NewReader(c.Original), nil
	default:
		return c.file(), s.readBlob(ctx, caller.AccountID, c.Blob), nil
	}
}
