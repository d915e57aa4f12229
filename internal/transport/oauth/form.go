package oauth

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// readForm reads a form or a JSON object. It goes by the body, as the
// Content-Type of a hand-written request is often wrong.
func readForm(r *http.Request) (url.Values, error) {
	body, err := edge.TrimmedBody(r)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(body, []byte("{")) {
		return jsonForm(body)
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "The body is neither a URL-encoded form nor a JSON object.")
	}
	return form, refuseRepeats(form, "grant_type", "code", "code_verifier", "redirect_uri", "refresh_token", "token", "client_id", "client_secret")
}

func jsonForm(body []byte) (url.Values, error) {
	var fields map[string]any
	if json.Unmarshal(body, &fields) != nil {
		return nil, fault.New(fault.InvalidArgument, "The body is not valid JSON.")
	}
	form := url.Values{}
	for name, value := range fields {
		values, isList := value.([]any)
		if !isList {
			values = []any{value}
		}
		for _, value := range values {
			if text, ok := value.(string); ok {
				form.Add(name, text)
			}
		}
	}
	return form, nil
}

// refuseRepeats lets a parameter repeat only with the same value, which leaves no doubt.
func refuseRepeats(form url.Values, names ...string) error {
	for _, name := range names {
		if slices.ContainsFunc(form[name], func(value string) bool { return value != form.Get(name) }) {
			return fault.New(fault.InvalidArgument, "The request has more than one %s.", name)
		}
	}
	return nil
}

func require(form url.Values, names ...string) error {
	for _, name := range names {
		if form.Get(name) == "" {
			return fault.New(fault.InvalidArgument, "The request has no %s.", name)
		}
	}
	return nil
}
