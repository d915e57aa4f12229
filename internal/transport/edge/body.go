package edge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/memory"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

const (
	// MaxBodyBytes is the largest request body.
	MaxBodyBytes = 256 << 10
	// smallBodyBytes are read without waiting, so no flood of large bodies delays ordinary calls.
	smallBodyBytes = 8 << 10
)

// readBody reads the body here so that every route refuses a large, slow or
// intricate one alike. It reports whether the request may go on.
func (s *request) readBody(w http.ResponseWriter, r *http.Request) bool {
	if r.Body == nil || r.Body == http.NoBody {
		return true
	}
	body, err := []byte(nil), memory.ErrTooLong
	if r.ContentLength <= MaxBodyBytes {
		body, err = memory.ReadAll(r.Body, smallBodyBytes, MaxBodyBytes, func() error { return s.reserveBody(r) })
	}
	status, message := http.StatusBadRequest, "The request body ended early."
	switch {
	case err == nil:
		return s.acceptBody(w, r, body)
	case errors.Is(err, memory.ErrBusy):
		_, _ = io.CopyN(io.Discard, r.Body, MaxBodyBytes) // A caller that is still sending would miss the answer.
		WriteError(w, err)
		return false
	case errors.Is(err, memory.ErrTooLong):
		status, message = http.StatusRequestEntityTooLarge, fmt.Sprintf("The request body is larger than %d KiB.", MaxBodyBytes>>10)
	case errors.Is(err, os.ErrDeadlineExceeded):
		status, message = http.StatusRequestTimeout, "The request body took too long to arrive."
	}
	w.Header().Set("Connection", "close")
	writeError(w, status, fault.New(fault.InvalidArgument, "%s", message))
	return false
}

// acceptBody goes by the body, not its Content-Type, as the routes do.
func (s *request) acceptBody(w http.ResponseWriter, r *http.Request, body []byte) bool {
	values := bytes.Count(body, []byte("&"))
	if text := trim(body); len(text) > 0 && (text[0] == '{' || text[0] == '[') {
		values = untrusted.Values(text)
	}
	if values > untrusted.MaxValues {
		WriteError(w, fault.New(fault.InvalidArgument, "The request body %v.", untrusted.ErrTooManyValues))
		return false
	}
	s.decodedBytes = bodyCopies*len(body) + valueBytes*values
	r.Body = io.NopCloser(bytes.NewReader(body))
	return true
}

// TrimmedBody returns the body without what an editor puts around one that was
// saved to a file: a byte order mark, and white space.
func TrimmedBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	return trim(body), err
}

func trim(body []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))) }
