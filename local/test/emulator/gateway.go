//go:build unix

package emulator

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/events"
)

// maxConcurrentRequests bounds the processes that a burst starts. The rest wait.
const maxConcurrentRequests = 8

// serveGateway is API Gateway's HTTP API, with payload 2.0.
func (s *Server) serveGateway(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.requests <- struct{}{}
	defer func() { <-s.requests }()
	routeKey, function := s.Stack.Route(r.URL.Path)
	event, _ := json.Marshal(newEvent(r, routeKey, body)) // It has only strings.
	answer, err := s.Invoke(function.Name, event)

	if errors.Is(err, errThrottled) {
		http.Error(w, `{"message":"Service Unavailable"}`, http.StatusServiceUnavailable)
		return
	}
	var response events.APIGatewayV2HTTPResponse
	if err != nil || json.Unmarshal(answer, &response) != nil || response.StatusCode == 0 {
		fmt.Fprintf(s.options.Log, "gateway: %s failed: %v %s\n", function.Name, err, answer)
		http.Error(w, `{"message":"Internal Server Error"}`, http.StatusInternalServerError)
		return
	}
	for name, value := range response.Headers {
		w.Header().Set(name, value)
	}
	w.Header()["Set-Cookie"] = response.Cookies
	w.WriteHeader(response.StatusCode)
	var content io.Reader = strings.NewReader(response.Body)
	if response.IsBase64Encoded {
		content = base64.NewDecoder(base64.StdEncoding, content)
	}
	_, _ = io.Copy(w, content) // The caller may have gone.
}

func newEvent(r *http.Request, routeKey string, body []byte) events.APIGatewayV2HTTPRequest {
	sourceIP, _, _ := net.SplitHostPort(r.RemoteAddr)
	event := events.APIGatewayV2HTTPRequest{
		Version: "2.0", RouteKey: routeKey, RawPath: r.URL.EscapedPath(), RawQueryString: r.URL.RawQuery,
		Headers: map[string]string{"host": r.Host}, QueryStringParameters: map[string]string{}, Body: string(body),
		RequestContext: events.APIGatewayV2HTTPRequestContext{
			RouteKey: routeKey, Stage: "$default", RequestID: rand.Text()[:15] + "=", DomainName: r.Host,
			HTTP: events.APIGatewayV2HTTPRequestContextHTTPDescription{Method: r.Method, Path: r.URL.Path, Protocol: r.Proto, SourceIP: sourceIP},
		},
	}
	for name, values := range r.Header {
		if name == "Cookie" {
			event.Cookies = strings.Split(strings.Join(values, "; "), "; ")
		} else {
			event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
		}
	}
	for name, values := range r.URL.Query() {
		event.QueryStringParameters[name] = strings.Join(values, ",")
	}
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") || !utf8.Valid(body) {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), len(body) > 0
	}
	return event
}
