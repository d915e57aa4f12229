package redact

import (
	"io"
	"log/slog"
)

// NewHandler returns a log handler that writes JSON lines without secrets. It
// cleans the encoded line, so it covers messages, errors and nested values alike.
func NewHandler(w io.Writer, level slog.Leveler) slog.Handler {
	return slog.NewJSONHandler(lineWriter{w}, &slog.HandlerOptions{Level: level})
}

// lineWriter relies on slog writing each record with one call.
type lineWriter struct{ io.Writer }

func (w lineWriter) Write(line []byte) (int, error) {
	if _, err := w.Writer.Write(JSON(line)); err != nil {
		return 0, err
	}
	return len(line), nil
}
