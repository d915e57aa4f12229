// Package contract_test checks an instance's public contract from outside: who
// may do what, the MCP wire, REST, and the limits.
package contract_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/api"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

var update = flag.Bool("update", false, "rewrite the golden transcripts and the tool reference")

// memory serves tests that make thousands of calls and say nothing about the store.
var memory = e2e.InProcess("memory", func(testing.TB) store.Store { return storetest.NewMemory() })

var registry = api.New(api.Services{})

const (
	succeeded   = "OK"
	unknownTool = "UNKNOWN_TOOL"
)

// client sends bare HTTP with a token, an owner's cookie, or neither.
type client struct {
	t     *testing.T
	in    *e2e.Instance
	token string
	owner *e2e.Owner
}

func (c client) do(method, path string, body any, headers ...string) *e2e.Response {
	c.t.Helper()
	if servers := c.in.Servers(); len(servers) == 1 {
		path = "http://" + servers[0].Address() + path // The front would cost a new connection for each call.
	}
	if c.token != "" {
		headers = append(headers, "Authorization", "Bearer "+c.token)
	}
	if c.owner != nil {
		return c.owner.Do(method, path, body, headers...)
	}
	return c.in.Do(method, path, body, headers...)
}

func (c client) mcpPath() string {
	if c.token == "" && c.owner == nil {
		return api.PublicMCPPath
	}
	return api.MCPPath
}

// reply is an operation's answer over MCP or REST.
type reply struct {
	// code is the error's, or succeeded.
	code string
	body string
}

func (r reply) decode(t *testing.T, into any) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.body), into); err != nil {
		t.Fatalf("%v in %s", err, r.body)
	}
}

func replyOf(t *testing.T, body string, isError bool) reply {
	t.Helper()
	var parsed struct{ Error struct{ Code string } }
	r := reply{succeeded, body}
	if r.decode(t, &parsed); isError != (parsed.Error.Code != "") {
		t.Errorf("marked as an error: %v, but the body is %s", isError, body)
	}
	if isError {
		r.code = parsed.Error.Code
	}
	return r
}

func (c client) rest(operationID string, args e2e.Args) reply {
	c.t.Helper()
	method, path, _ := strings.Cut(registry.Operation(operationID).Route, " ")
	body, query := maps.Clone(args), url.Values{}
	for name, value := range args {
		if wildcard := "{" + name + "}"; strings.Contains(path, wildcard) {
			path = strings.Replace(path, wildcard, url.PathEscape(fmt.Sprint(value)), 1)
			delete(body, name)
		} else if method == http.MethodGet {
			query.Set(name, fmt.Sprint(value))
			delete(body, name)
		}
	}
	var content any
	if len(body) > 0 {
		content = body
	}
	response := c.do(method, path+"?"+query.Encode(), content)
	return replyOf(c.t, response.Body, response.Status >= http.StatusBadRequest)
}

// rpcAnswer is a JSON-RPC response, or an HTTP refusal with its code as text.
type rpcAnswer struct {
	Result json.RawMessage
	Error  *struct {
		Code    any
		Message string
		Data    json.RawMessage
	}
}

func message(method string, params e2e.Args) e2e.Args {
	return e2e.Args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
}

func (c client) rpc(method string, params e2e.Args, headers ...string) rpcAnswer {
	c.t.Helper()
	var answer rpcAnswer
	reply{body: c.do(http.MethodPost, c.mcpPath(), message(method, params), headers...).Body}.decode(c.t, &answer)
	return answer
}

func (c client) tool(name string, args e2e.Args) reply {
	c.t.Helper()
	return c.rpc("tools/call", e2e.Args{"name": name, "arguments": args}).reply(c.t)
}

func (a rpcAnswer) reply(t *testing.T) reply {
	t.Helper()
	if a.Error != nil {
		code := fmt.Sprint(a.Error.Code)
		if strings.HasPrefix(a.Error.Message, "There is no tool") {
			code = unknownTool
		}
		return reply{code, a.Error.Message}
	}
	var result struct {
		Content           []struct{ Text string }
		StructuredContent json.RawMessage
		IsError           bool
	}
	reply{body: string(a.Result)}.decode(t, &result)
	if len(result.Content) != 1 || canonical(t, result.Content[0].Text) != canonical(t, string(result.StructuredContent)) {
		t.Fatalf("want the same object as text and as structured content, got %s", a.Result)
	}
	return replyOf(t, result.Content[0].Text, result.IsError)
}

func canonical(t *testing.T, text string) string {
	t.Helper()
	var value any
	reply{body: text}.decode(t, &value)
	return fmt.Sprint(value)
}

// want stops the test unless the reply has the code and holds every part.
func (r reply) want(t *testing.T, code string, parts ...string) reply {
	t.Helper()
	if r.code != code {
		t.Fatalf("want %s, got %s %s", code, r.code, r.body)
	}
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			t.Fatalf("want %s in %s", part, r.body)
		}
	}
	return r
}

// field returns a top-level string of the reply.
func (r reply) field(t *testing.T, name string) string {
	t.Helper()
	var fields map[string]any
	r.decode(t, &fields)
	text, _ := fields[name].(string)
	if text == "" {
		t.Fatalf("no %s in %s", name, r.body)
	}
	return text
}
