package lnurl

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

// answer is a server's JSON. Servers disagree on the types of fields, so one
// that cannot be read counts as absent.
type answer struct {
	fields map[string]any
	status int
	from   *url.URL
}

// readAnswer goes by the body alone: servers send errors with status 200, and
// JSON as text/html.
func readAnswer(response *egress.Response) (answer, error) {
	a := answer{status: response.Status, from: response.URL}
	if untrusted.Unmarshal(bytes.TrimPrefix(response.Body, []byte("\uFEFF")), &a.fields) != nil || strings.EqualFold(a.text("status"), "ERROR") {
		return a, a.failure("")
	}
	return a, nil
}

// failure explains an answer that is an error, or that lacks what was asked for.
func (a answer) failure(lacks string) error {
	code := fault.UpstreamFailed
	if a.status == http.StatusNotFound {
		code = fault.NotFound
	}
	if reason := cmp.Or(a.text("reason"), a.text("message"), a.text("detail"), a.text("error")); reason != "" {
		return fault.New(code, "%s refused, saying %.200q.", a.from.Host, redact.Text(reason))
	}
	if code == fault.NotFound {
		return fault.New(code, "%s has no such lightning address or link.", a.from.Host)
	}
	if lacks != "" && a.fields != nil {
		return fault.New(code, "The answer from %s lacks %s (HTTP status %d).", a.from.Host, lacks, a.status)
	}
	if a.fields != nil {
		return fault.New(code, "%s refused, and gave no reason.", a.from.Host)
	}
	return fault.New(code, "%s did not answer as an LNURL server does, with a JSON object (HTTP status %d).", a.from.Host, a.status)
}

func (a answer) text(name string) string {
	text, _ := a.fields[name].(string)
	return strings.TrimSpace(text)
}

// number is from zero, which also stands for absent, to msat.Max.
func (a answer) number(name string) int64 {
	number, ok := a.fields[name].(float64)
	if !ok {
		number, _ = strconv.ParseFloat(a.text(name), 64)
	}
	if number > 0 {
		return int64(min(number, float64(msat.Max)))
	}
	return 0
}

// link is nil unless the field holds a web URL, which may be relative.
func (a answer) link(name string) *url.URL {
	text := a.text(name)
	link, err := a.from.Parse(text)
	if text == "" || len(text) > maxTargetBytes || err != nil || link.Scheme != "https" && link.Scheme != "http" {
		return nil
	}
	return link
}
