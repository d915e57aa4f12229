// Package script plays the two users of an instance over real HTTP: the owner
// with a browser, and an agent with the MCP SDK's client. The demo and the
// end-to-end tests share it.
package script

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"github.com/PuerkitoBio/goquery"
)

// Transport is in place of http.DefaultTransport, whose connections every
// httptest.Server closes as it ends, at times under another test's request.
var Transport = &http.Transport{IdleConnTimeout: time.Minute}

// Browser keeps cookies and follows no redirect.
type Browser struct {
	// Endpoint is the instance's URL, which paths are relative to.
	Endpoint string
	Client   *http.Client
}

// NewBrowser returns a browser with no cookies.
func NewBrowser(endpoint string) *Browser {
	jar, _ := cookiejar.New(nil) // It never fails.
	return &Browser{Endpoint: endpoint, Client: &http.Client{
		Transport:     Transport,
		Jar:           jar,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Response is an answer, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Do sends a request to a path or a URL. A body of url.Values goes as a form, a
// string as it is, and anything else as JSON. Headers are names and values in turn.
func (b *Browser) Do(ctx context.Context, method, target string, body any, headers ...string) (*Response, error) {
	if strings.HasPrefix(target, "/") {
		target = b.Endpoint + target
	}
	content, contentType, err := encode(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	if method != http.MethodGet {
		request.Header.Set("Origin", b.Endpoint)
	}
	for i := 0; i+1 < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := b.Client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return &Response{Status: response.StatusCode, Header: response.Header, Body: string(text)}, err
}

func encode(body any) (content []byte, contentType string, err error) {
	switch body := body.(type) {
	case nil:
	case url.Values:
		return []byte(body.Encode()), "application/x-www-form-urlencoded", nil
	case string:
		content = []byte(body)
	default:
		content, err = json.Marshal(body)
	}
	return content, "application/json", err
}

// expect is Do for a request that must get one status.
func (b *Browser) expect(ctx context.Context, status int, method, target string, body any, headers ...string) (*Response, error) {
	response, err := b.Do(ctx, method, target, body, headers...)
	if err == nil && response.Status != status {
		err = fmt.Errorf("%s %s: want status %d, got %s", method, target, status, response)
	}
	return response, err
}

// Decode reads the body as JSON.
func (r *Response) Decode(into any) error { return json.Unmarshal([]byte(r.Body), into) }

// Find selects elements of an HTML body.
func (r *Response) Find(selector string) *goquery.Selection {
	document, _ := goquery.NewDocumentFromReader(strings.NewReader(r.Body)) // Any text parses.
	return document.Find(selector)
}

// Text is what a reader of the page sees, or the body if it is not a page.
func (r *Response) Text() string {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "text/html") {
		return r.Body
	}
	return strings.Join(strings.Fields(r.Find("main").Text()), " ")
}

func (r *Response) String() string { return fmt.Sprintf("%d %s", r.Status, r.Text()) }

// Form returns the action of the first form that the selector matches, and the
// fields that a browser would send if nothing were touched.
func (r *Response) Form(selector string) (action string, fields url.Values, err error) {
	form := r.Find(selector).First()
	if form.Length() == 0 {
		return "", nil, fmt.Errorf("no %s on the page: %s", selector, r)
	}
	fields = url.Values{}
	for _, input := range form.Find("input[name]:not([disabled])").EachIter() {
		if !input.Is("[type=checkbox], [type=radio]") {
			fields.Add(input.AttrOr("name", ""), input.AttrOr("value", ""))
		} else if input.Is("[checked]") {
			fields.Add(input.AttrOr("name", ""), input.AttrOr("value", "on"))
		}
	}
	for _, area := range form.Find("textarea[name]").EachIter() {
		fields.Add(area.AttrOr("name", ""), area.Text())
	}
	for _, list := range form.Find("select[name]").EachIter() {
		option := list.Find("option:first-child, option[selected]").Last()
		fields.Add(list.AttrOr("name", ""), option.AttrOr("value", option.Text()))
	}
	return form.AttrOr("action", ""), fields, nil
}
