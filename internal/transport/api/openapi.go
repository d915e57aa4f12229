package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

const jsonType = "application/json"

// failure is the body of an error. A spend operation adds its result's members.
type failure struct {
	Error edge.Problem `json:"error"`
}

func (r *Registry) openAPI() ([]byte, error) {
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaName)
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title: "Satchel", Version: r.Version,
			Description: "Lightning wallets for AI agents. Amounts are whole sats unless a field says otherwise. x-access is an operation's access class and x-role its least role.",
		},
		Servers: []*huma.Server{{URL: r.Endpoint}},
		Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{
			"token":  {Type: "http", Scheme: "bearer", Description: "An OAuth access token or an API token"},
			"cookie": {Type: "apiKey", In: "cookie", Name: r.SignIns.CookieName(), Description: "The owner's, from POST /api/sign-in"},
			"nostr":  {Type: "http", Scheme: "nostr", Description: "A NIP-98 event for this request"},
		}},
	}
	failed := &huma.Response{Description: "An error", Content: jsonContent(schemas.Schema(reflect.TypeFor[failure](), true, ""))}
	schemas.Map()["Failure"].AdditionalProperties = true
	for _, op := range r.operations {
		if op.Route != "" {
			entry := op.openAPIEntry()
			entry.Responses = map[string]*huma.Response{
				strconv.Itoa(op.successStatus()): {Description: "The result", Content: jsonContent(schemas.Schema(op.output, true, ""))},
				"default":                        failed,
			}
			document.AddOperation(entry)
		}
	}
	return json.Marshal(document)
}

// schemaName puts the package before the names of other packages' types, which may repeat.
func schemaName(t reflect.Type, hint string) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, pkg := huma.DefaultSchemaNamer(t, hint), path.Base(t.PkgPath())
	if !strings.Contains(t.PkgPath(), "/core/") || strings.HasPrefix(strings.ToLower(name), pkg) {
		return name
	}
	return strings.ToUpper(pkg[:1]) + pkg[1:] + name
}

func (op *Operation) openAPIEntry() *huma.Operation {
	method, route := op.methodAndPath()
	entry := &huma.Operation{
		Method: method, Path: route, OperationID: op.ID,
		Summary: op.Title, Description: op.Description, Tags: []string{op.Tag},
		Security:   op.security(),
		Extensions: map[string]any{"x-access": op.Class},
	}
	if op.Role != "" {
		entry.Extensions["x-role"] = op.Role
	}
	body := *op.InputSchema()
	body.Properties, body.Required = maps.Clone(body.Properties), slices.Clone(body.Required)
	for _, name := range slices.Sorted(maps.Keys(body.Properties)) {
		param := &huma.Param{Name: name, In: "query", Required: slices.Contains(body.Required, name), Schema: body.Properties[name]}
		if strings.Contains(route, "{"+name+"}") {
			param.In = "path"
		} else if takesBody(method) {
			continue
		}
		entry.Parameters = append(entry.Parameters, param)
		delete(body.Properties, name)
		body.Required = slices.DeleteFunc(body.Required, func(required string) bool { return required == name })
	}
	if len(body.Properties) > 0 {
		entry.RequestBody = &huma.RequestBody{Required: len(body.Required) > 0, Content: jsonContent(&body)}
	}
	return entry
}

func (op *Operation) security() []map[string][]string {
	token, cookie := map[string][]string{"token": {}}, map[string][]string{"cookie": {}}
	if op.ID == createAPIToken {
		return []map[string][]string{{"nostr": {}}, cookie}
	}
	switch op.Class {
	case access.Public:
		return nil
	case access.Spend:
		return []map[string][]string{token}
	case access.Owner:
		return []map[string][]string{cookie}
	default:
		return []map[string][]string{token, cookie}
	}
}

func takesBody(method string) bool { return method != http.MethodGet && method != http.MethodDelete }

func jsonContent(schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{jsonType: {Schema: schema}}
}
