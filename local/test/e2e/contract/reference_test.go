package contract_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/transport/api"
)

const referenceIntro = `# Tools and operations

<!-- Generated from internal/transport/api by: go test ./local/test/e2e/contract -run Reference -update -->

Every operation, with its access class, REST route and arguments. [MCP](mcp.md) says how tools read
arguments and answer, and [REST](rest.md) who may call what and what the errors mean. The schemas of
the results are in each instance's ` + "`/api/openapi.json`.\n"

func TestTheReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntro)
	for _, section := range []struct {
		title, intro string
		holds        func(*api.Operation) bool
	}{
		{"Tools", "In the order of `tools/list`.", func(op *api.Operation) bool { return op.Tool && op.OnlyFor != api.Strangers }},
		{"Tools of the public URL", "Listed at `/api/mcp/public` only. Both URLs take them by name.", func(op *api.Operation) bool { return op.OnlyFor == api.Strangers }},
		{"Unlisted operations", "Call these by name like any tool, or with `api_read` or `api_write`.", func(op *api.Operation) bool { return !op.Tool && op.OverMCP() }},
		{"The owner's operations", "These take the owner's cookie, over REST. No token reaches them.", func(op *api.Operation) bool { return op.Class == access.Owner }},
	} {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", section.title, section.intro)
		for _, op := range registry.Operations() {
			if section.holds(op) {
				writeOperation(&page, op)
			}
		}
	}
	sameAsFile(t, "../../../../docs/tools.md", page.String())
}

func writeOperation(page *strings.Builder, op *api.Operation) {
	facts := "Class `" + string(op.Class) + "`"
	if op.Role != "" {
		facts += ", " + string(op.Role) + " and up"
	}
	if op.OnlyFor == api.Writers {
		facts += ", listed with the `write` scope"
	}
	if op.Route != "" {
		facts += ". `" + op.Route + "`"
	}
	fmt.Fprintf(page, "\n### `%s`\n\n%s\n\n%s.\n", op.ID, op.Description, facts)

	schema := op.InputSchema()
	if len(schema.Properties) > 0 {
		page.WriteString("\n| Argument | Type | Meaning |\n| --- | --- | --- |\n")
	}
	for _, name := range schema.Required {
		writeArgument(page, "`"+name+"` (required)", schema.Properties[name])
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		if !slices.Contains(schema.Required, name) {
			writeArgument(page, "`"+name+"`", schema.Properties[name])
		}
	}
}

func writeArgument(page *strings.Builder, label string, schema *huma.Schema) {
	fmt.Fprintf(page, "| %s | %s | %s |\n", label, typeOf(schema), schema.Description)
}

func typeOf(schema *huma.Schema) string {
	switch {
	case schema.Items != nil:
		return "list of " + typeOf(schema.Items)
	case schema.Enum != nil:
		return "`" + strings.ReplaceAll(strings.Trim(fmt.Sprint(schema.Enum), "[]"), " ", "`, `") + "`"
	case schema.Minimum != nil:
		return fmt.Sprintf("%s from %v", schema.Type, *schema.Minimum)
	case schema.MaxLength != nil:
		return fmt.Sprintf("%s of up to %d characters", schema.Type, *schema.MaxLength)
	default:
		return cmp.Or(schema.Format, schema.Type, "object")
	}
}
