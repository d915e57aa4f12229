package script

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"github.com/nbd-wtf/go-nostr"
)

var mailedCode = regexp.MustCompile(`(?i)code(?::| is) (\d{6})\b`)

// Code finds the six-digit code in a mail's text, or returns "".
func Code(text string) string {
	if match := mailedCode.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// Approve submits a mailed code on a payment's approval page.
func (o *Owner) Approve(ctx context.Context, approvalURL, code string) (*Response, error) {
	return o.Do(ctx, http.MethodPost, approvalURL, url.Values{"code": {code}})
}

// SignApproval signs what a payment's approval page asks of an account that has
// no mail address, and returns the form that approves.
func (o *Owner) SignApproval(ctx context.Context, approvalURL string) (url.Values, error) {
	page, err := o.expect(ctx, http.StatusOK, http.MethodGet, approvalURL, nil)
	if err != nil {
		return nil, err
	}
	var event nostr.Event
	if err := json.Unmarshal([]byte(page.Find("main [data-nostr]").AttrOr("data-event", "")), &event); err != nil {
		return nil, fmt.Errorf("the page offers nothing to sign: %s", page)
	}
	event.CreatedAt = nostr.Timestamp(o.Now().Unix())
	o.Key.Sign(&event)
	return url.Values{"nostr": {event.String()}}, nil
}
