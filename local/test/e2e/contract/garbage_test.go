package contract_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/local/test/e2e"
)

var oddValues = []any{
	nil, true, 0, -1, 1.5, json.Number("9223372036854775807"), "", " ", "\x00", "#", "../..", "%", "💥\u202e", strings.Repeat("a", 3000),
	"0000-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", []any{}, []any{nil}, e2e.Args{}, e2e.Args{"approval": nil}, e2e.Args{"url": nil},
}

func TestNoArgumentBreaksAnOperation(t *testing.T) {
	t.Parallel()
	e := furnish(start(t, memory), e2e.Consent{UseRole: true})
	e.other = furnish(e.neighbour(), e2e.Consent{})
	for _, op := range registry.Operations() {
		if op.Route == "" {
			continue
		}
		caller, args := e.cookie, e.argumentsFor(op.ID)
		for name := range op.InputSchema().Properties {
			valid := args[name]
			for _, args[name] = range oddValues {
				var answer reply
				if op.Tool {
					answer = e.payer.tool(op.ID, args)
				} else if text, _ := args[name].(string); text != "" || !strings.Contains(op.Route, "{"+name+"}") {
					answer = caller.rest(op.ID, args)
				}
				if answer.code == "INTERNAL" {
					t.Errorf("%s with %s of %.40q: %s", op.ID, name, args[name], answer.body)
				}
			}
			if args[name] = valid; valid == nil {
				delete(args, name)
			}
		}
	}
}

func TestAnyMessageGetsAJSONRPCAnswer(t *testing.T) {
	t.Parallel()
	agent := start(t, memory).agent()
	methods := rapid.SampledFrom(strings.Fields("initialize ping server/discover tools/list tools/call resources/list resources/templates/list resources/read"))
	revisions := rapid.SampledFrom(append(mcp.SupportedProtocolVersions(), "", "x"))
	rapid.Check(t, func(t *rapid.T) {
		method, revision := methods.Draw(t, "method"), revisions.Draw(t, "revision")
		meta := e2e.Args{mcp.MetaKeyClientCapabilities: opensLinks, mcp.MetaKeyClientInfo: e2e.Args{"name": "test", "version": "1"}}
		if revision == "2026-07-28" {
			meta[mcp.MetaKeyProtocolVersion] = revision
		}
		params := e2e.Args{"_meta": meta, "name": "list_wallets", "uri": "list_wallets", "protocolVersion": revision, "capabilities": opensLinks, "arguments": nil, "cursor": nil, "inputResponses": nil, "requestState": nil}
		request := message(method, params)
		for _, object := range []e2e.Args{meta, params, request} {
			for _, name := range slices.Sorted(maps.Keys(object)) {
				if rapid.IntRange(0, 11).Draw(t, name) == 11 {
					object[name] = rapid.SampledFrom(oddValues).Draw(t, "value")
				}
			}
		}
		response := agent.do("POST", "/api/mcp", request, "Mcp-Protocol-Version", revision, "Mcp-Method", method, "Mcp-Name", "list_wallets")
		var answer rpcAnswer
		answered := response.Decode(&answer) == nil && strings.Contains(response.Body, `"jsonrpc":"2.0"`) && (answer.Result == nil) != (answer.Error == nil)
		if response.Status >= http.StatusInternalServerError || !answered && response.Status != http.StatusAccepted {
			t.Fatalf("got %s", response)
		}
	})
}
