// Package apigateway serves an http.Handler to API Gateway's payload 2.0 events,
// so that the handler sees and does what it would behind net/http.
package apigateway

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"

	"github.com/aws/aws-lambda-go/events"
	"github.com/awslabs/aws-lambda-go-api-proxy/core"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// Handler is a Lambda's handler of HTTP events.
type Handler func(context.Context, events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error)

// Adapt returns the Lambda handler that serves next.
func Adapt(next http.Handler) Handler {
	return func(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
		w := &writer{proxy: core.NewProxyResponseWriterV2(), header: http.Header{}}
		if r, err := request(ctx, event); err != nil {
			edge.WriteError(w, fault.New(fault.InvalidArgument, "The request's URL or body is malformed."))
		} else {
			next.ServeHTTP(w, r)
		}
		w.WriteHeader(http.StatusOK) // The library fails if the handler wrote nothing.
		response, err := w.proxy.GetProxyResponse()
		if event.RequestContext.HTTP.Method == http.MethodHead {
			response.Body, response.IsBase64Encoded = "", false
		}
		return response, err
	}
}

func request(ctx context.Context, event events.APIGatewayV2HTTPRequest) (*http.Request, error) {
	target, err := url.ParseRequestURI(event.RawPath)
	if err != nil {
		return nil, err
	}
	target.RawQuery = event.RawQueryString

	// The library logs a URL that it cannot parse, splits headers at every comma
	// and leaves the port off RemoteAddr, so those three are set here.
	headers := event.Headers
	event.RawPath, event.RawQueryString, event.QueryStringParameters, event.Headers = "/", "", nil, nil
	r, err := new(core.RequestAccessorV2).EventToRequestWithContext(edge.WithRequestID(ctx, event.RequestContext.RequestID), event)
	if err != nil {
		return nil, err
	}
	r.URL, r.RequestURI = target, target.RequestURI()
	for name, value := range headers {
		r.Header.Set(name, value)
	}
	r.RemoteAddr = net.JoinHostPort(r.RemoteAddr, "0")
	return r, nil
}

// writer commits the status and headers at the first write, as net/http does.
// The library's own lets later changes win.
type writer struct {
	proxy   *core.ProxyResponseWriterV2
	header  http.Header
	started bool
}

func (w *writer) Header() http.Header { return w.header }

func (w *writer) WriteHeader(status int) {
	if w.started || status < http.StatusOK {
		return
	}
	w.started = true
	maps.Copy(w.proxy.Header(), w.header.Clone())
	w.proxy.WriteHeader(status)
}

func (w *writer) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.proxy.Write(p)
}
