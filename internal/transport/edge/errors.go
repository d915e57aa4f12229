package edge

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

// Problem is the "error" member of a REST answer or a tool result.
type Problem struct {
	Code              fault.Code `json:"code"`
	Message           string     `json:"message"`
	Retryable         bool       `json:"retryable"`
	RetryAfterSeconds int        `json:"retryAfterSeconds,omitempty"`
	Rule              string     `json:"rule,omitempty"`
}

// ProblemOf returns what a caller may be told about err.
func ProblemOf(err error) Problem {
	known := fault.From(err)
	return Problem{
		Code:              known.Code,
		Message:           redact.Text(known.Message),
		Retryable:         known.Code.Retryable(),
		RetryAfterSeconds: int((known.RetryAfter + time.Second - 1) / time.Second),
		Rule:              known.Rule,
	}
}

// SetRetryAfter repeats in a header how long to wait, if the problem says.
func (p Problem) SetRetryAfter(w http.ResponseWriter) {
	if p.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(p.RetryAfterSeconds))
	}
}

// WriteError answers with err's status and JSON body. The cause of an INTERNAL
// error goes to the request's log line.
func WriteError(w http.ResponseWriter, err error) {
	writeError(w, fault.From(err).Code.HTTPStatus(), err)
}

func writeError(w http.ResponseWriter, status int, err error) {
	problem := ProblemOf(err)
	if problem.Code == fault.Internal {
		LogFailure(w, err)
	}
	problem.SetRetryAfter(w)
	WriteJSON(w, status, map[string]Problem{"error": problem})
}

// WriteJSON answers with a body that no cache may keep.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The caller may have gone.
}

// LogFailure puts err in the log line of the request that w answers, for
// handlers that write an error in a form of their own.
func LogFailure(w http.ResponseWriter, err error) {
	for {
		switch writer := w.(type) {
		case *recorder:
			writer.failure = err
			return
		case interface{ Unwrap() http.ResponseWriter }:
			w = writer.Unwrap()
		default:
			return
		}
	}
}
