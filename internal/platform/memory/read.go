package memory

import (
	"bytes"
	"errors"
	"io"
)

// ErrTooLong means that a reader had more than the limit.
var ErrTooLong = errors.New("memory: longer than the limit")

// ReadAll reads at most limit bytes, and calls reserve before it reads on past
// the first free ones, so that small reads never wait for room. It returns what
// it read beside any error.
func ReadAll(r io.Reader, free, limit int, reserve func() error) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(min(free, limit))+1))
	if err == nil && len(data) > free && len(data) <= limit {
		if err = reserve(); err == nil {
			data, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(data), r), int64(limit)+1))
		}
	}
	if len(data) > limit {
		return data[:limit], ErrTooLong
	}
	return data, err
}
