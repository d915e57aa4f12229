package purchase

import (
	"context"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	contentPrefix = "content#"
	// pageBytes bounds what one answer puts in a model's context.
	pageBytes = 64 << 10
	// maxMediaBytes is the largest image or audio that a result carries.
	maxMediaBytes = 1 << 20
	// briefTime outlasts any call that waits for the same answer.
	briefTime = 2 * time.Minute
	// leastCountedBytes stands for the records around a body.
	leastCountedBytes = 4 << 10
)

type kind string

const (
	textKind   kind = "text"
	imageKind  kind = "image"
	audioKind  kind = "audio"
	binaryKind kind = "binary"
)

// content is an answer as it is kept. Text is in UTF-8.
type content struct {
	// ID is an exchange's, after that of its payment if it has one.
	ID    string    `json:"id"`
	AppID string    `json:"app"`
	Until time.Time `json:"until"`

	Status int `json:"status"`
	// ContentType is the server's header, and MediaType what the body was taken for.
	ContentType string `json:"contentType,omitempty"`
	MediaType   string `json:"mediaType"`
	Kind        kind   `json:"kind"`
	// Location is the server's header, as a whole URL.
	Location string `json:"location,omitempty"`
	// Original is a short text as it came, and OriginalLocation the location, if a result hides a secret in it. Only the owner reads them.
	Original         []byte `json:"original,omitempty"`
	OriginalLocation string `json:"originalLocation,omitempty"`
	// Cut says why this is only the start.
	Cut     string `json:"cut,omitempty"`
	TooLong bool   `json:"tooLong,omitempty"`
	Blob    blob   `json:"blob"`
}

func (c *content) whole() bool { return c.Cut == "" }

func (c *content) fitsResult() bool {
	return c.Kind == textKind && c.Blob.Size <= pageBytes && c.whole() && !c.hidesSecret()
}

func (c *content) hidesSecret() bool { return c.Original != nil || c.OriginalLocation != "" }

// supersedes reports whether an earlier answer to the same purchase is an error, or by all signs c again or its start.
func (c *content) supersedes(old *content) bool {
	if old.Status >= http.StatusBadRequest || c.Status >= http.StatusBadRequest {
		return old.Status >= http.StatusBadRequest
	}
	if old.whole() {
		return c.whole() && c.MediaType == old.MediaType && c.Blob.Size == old.Blob.Size
	}
	return c.MediaType == old.MediaType && c.Blob.Size >= old.Blob.Size
}

// worth ranks the answers to one purchase: whole files by size, then starts and web pages, and last errors and unfinished jobs.
func (c *content) worth() int64 {
	switch {
	case c.Status >= http.StatusBadRequest || c.Status == http.StatusAccepted:
		return 0
	case c.whole() && c.MediaType != "text/html":
		return math.MaxInt32 + c.Blob.Size
	default:
		return c.Blob.Size
	}
}

// inline reports whether the content goes in a result as an image or as audio.
func (c *content) inline() bool {
	return (c.Kind == imageKind || c.Kind == audioKind) && c.Blob.Size <= maxMediaBytes && c.whole()
}

func (c *content) countedBytes() int64 {
	return max(c.Blob.Size+int64(len(c.Original)+len(c.OriginalLocation)), leastCountedBytes)
}

var errNoContent = fault.New(fault.NotFound, "There is no such content here. What was paid for is kept for seven days, and what was free for an hour.")

func contentAt(accountID, id string) *store.Record[box] {
	return store.At[box](keyOf(accountID, contentPrefix+id))
}

func (s *Service) putContent(head *store.Record[box], c *content) store.Change {
	head.Value = box{Sealed: s.seal(head.Key, c), Until: c.Until}
	return head.Put()
}

func (s *Service) loadContent(ctx context.Context, head *store.Record[box]) (*content, error) {
	const longestKey = 100
	if len(head.Key.Sort) > longestKey || strings.ContainsFunc(head.Key.Sort, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errNoContent
	}
	if err := store.Load(ctx, s.Store, head); err != nil {
		return nil, err
	}
	if !s.Now().Before(head.Value.Until) {
		return nil, errNoContent
	}
	var c content
	return &c, s.open(head.Key, head.Value.Sealed, &c)
}
