package purchase

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"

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
	// openLink is the last link that was requested without the credential, if any.
	openLink *url.URL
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

// withLinkAsAnswer makes an empty answer of a link that Satchel could not open, since a browser or an app may.
func (o outcome) withLinkAsAnswer() outcome {
	if o.err != nil && o.openLink != nil {
		o.response, o.err = &egress.Response{Status: http.StatusSeeOther, Header: http.Header{}, URL: o.openLink, Cut: o.err}, nil
	}
	return o
}
