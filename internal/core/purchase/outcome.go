package purchase

import (
	"bytes"
	"errors"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// outcome is how a task's requests ended. With no response and no error, every pass was refused.
type outcome struct {
	response *egress.Response
	err      error
	// answered is the index of the pass that response is for.
	answered int
	// usedUp are the passes whose refusal was more than a passing error.
	usedUp []pass
	// redirected means that response is from where the seller sent that pass on to, now or earlier.
	redirected bool
	// doubtful means that it may be only a page about a lapsed link, a used credential or an unfinished job.
	doubtful bool
	// turn is the delivery's next.
	turn int
}

// isPassing is true of an error that a later try may not meet.
func isPassing(response *egress.Response) bool {
	return response.Status >= http.StatusInternalServerError || response.Status == http.StatusTooManyRequests || response.Status == http.StatusRequestTimeout
}

// isDown is true of 502, 503 and 504.
func isDown(response *egress.Response) bool {
	return response.Status >= http.StatusBadGateway && response.Status <= http.StatusGatewayTimeout
}

func (o outcome) refused() bool { return o.response == nil && o.err == nil }

func (o outcome) succeeded() bool {
	return o.response != nil && o.response.Status < http.StatusBadRequest
}

// worked reports whether the seller honoured a pass, with an answer that trying again cannot better.
func (o outcome) worked() bool {
	return o.succeeded() && (o.response.Cut == nil || errors.Is(o.response.Cut, egress.ErrTooLong))
}

// shortened cuts an error page, since the room is for one large answer and another request may follow.
func (o outcome) shortened() outcome {
	if o.response != nil && len(o.response.Body) > pageBytes {
		o.response.Body = bytes.Clone(o.response.Body[:pageBytes])
		o.response.Cut = fault.New(fault.UpstreamFailed, "The error page is larger than %d KiB.", pageBytes>>10).Because(egress.ErrTooLong)
	}
	return o
}
