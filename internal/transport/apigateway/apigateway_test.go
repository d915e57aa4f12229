package apigateway_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/satchel-mcp/satchel/internal/transport/apigateway"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

func event(method, path string) events.APIGatewayV2HTTPRequest {
	return events.APIGatewayV2HTTPRequest{RawPath: path, RequestContext: events.APIGatewayV2HTTPRequestContext{
		DomainName: "pay.example.com", RequestID: "gateway-1",
		HTTP: events.APIGatewayV2HTTPRequestContextHTTPDescription{Method: method, SourceIP: "2001:db8::1"},
	}}
}

func serve(t *testing.T, e events.APIGatewayV2HTTPRequest, handle http.HandlerFunc) events.APIGatewayV2HTTPResponse {
	t.Helper()
	response, err := apigateway.Adapt(handle)(t.Context(), e)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func TestTheHandlerSeesTheRequestAsItWasSent(t *testing.T) {
	e := event(http.MethodPost, "/things/a%2Fb")
	e.RawQueryString, e.QueryStringParameters = "scope=read&scope=spend&state=a%2Cb#c", map[string]string{"scope": "read,spend"}
	e.Headers = map[string]string{"accept": "application/json, text/event-stream", "mcp-name": "a,b", "x-forwarded-for": "192.0.2.9"}
	e.Cookies = []string{"first=1", "second=2"}
	e.Body, e.IsBase64Encoded = base64.StdEncoding.EncodeToString([]byte("wallet=x&wallet=y")), true

	response := serve(t, e, func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		_, _ = io.WriteString(w, strings.Join(slices.Concat(
			[]string{r.Host, r.URL.String(), r.RemoteAddr, edge.RequestID(r.Context()), r.Header.Get("Accept"), r.Header.Get("Mcp-Name"), fmt.Sprint(r.Cookies())},
			r.Form["scope"], r.Form["state"],
		), "\n")+"\n")
		_, _ = io.Copy(w, r.Body)
	})
	want := `pay.example.com
/things/a%2Fb?scope=read&scope=spend&state=a%2Cb#c
[2001:db8::1]:0
gateway-1
application/json, text/event-stream
a,b
[first=1 second=2]
read
spend
a,b#c
wallet=x&wallet=y`
	if response.Body != want {
		t.Errorf("got\n%s\nwant\n%s", response.Body, want)
	}
}

func TestTheFirstWriteFixesStatusAndHeaders(t *testing.T) {
	response := serve(t, event(http.MethodGet, "/"), func(w http.ResponseWriter, _ *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "a", Value: "1"})
		http.SetCookie(w, &http.Cookie{Name: "b", Value: "2"})
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusUnauthorized)
		w.Header().Set("Late", "yes")
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = w.Write([]byte{0xff})
	})
	if response.StatusCode != http.StatusUnauthorized || response.Headers["Late"] != "" ||
		!slices.Equal(response.Cookies, []string{"a=1", "b=2"}) || response.Body != "/w==" || !response.IsBase64Encoded {
		t.Errorf("%+v", response)
	}
}

func TestAnswersWithNoBody(t *testing.T) {
	if response := serve(t, event(http.MethodGet, "/"), func(http.ResponseWriter, *http.Request) {}); response.StatusCode != http.StatusOK {
		t.Errorf("a handler that writes nothing: %+v", response)
	}
	if response := serve(t, event(http.MethodHead, "/"), http.NotFound); response.StatusCode != http.StatusNotFound || response.Body != "" {
		t.Errorf("HEAD: %+v", response)
	}
}

func TestAMalformedRequestIsTheCallersError(t *testing.T) {
	badBody := event(http.MethodPost, "/")
	badBody.Body, badBody.IsBase64Encoded = "not base64", true
	for _, e := range []events.APIGatewayV2HTTPRequest{event(http.MethodGet, "/%zz"), event(http.MethodGet, ""), badBody} {
		if response := serve(t, e, http.NotFound); response.StatusCode != http.StatusBadRequest || !strings.Contains(response.Body, "INVALID_ARGUMENT") {
			t.Errorf("%q: %+v", e.RawPath, response)
		}
	}
}
