package api

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"
)

// inputSchemas makes the schemas that models read. Some model APIs reject a
// whole chat over one $ref, type array or object without properties, so these
// have none.
type inputSchemas struct{ huma.Registry }

func (r inputSchemas) Schema(t reflect.Type, _ bool, _ string) *huma.Schema {
	schema := huma.SchemaFromType(r, t)
	schema.Nullable = false
	if schema.Type == huma.TypeInteger {
		schema.Format = ""
	}
	if t.Kind() == reflect.Map {
		schema.AdditionalProperties = true
	}
	if schema.Type == huma.TypeObject && len(schema.Properties) == 0 {
		schema.Extensions = map[string]any{"properties": struct{}{}}
	}
	return schema
}

// orNull lets an object in a result be null, which huma has no tag for.
func orNull(result *huma.Schema, property string) *huma.Schema {
	object := result.Properties[property]
	result.Properties[property] = &huma.Schema{Description: object.Description, OneOf: []*huma.Schema{{Ref: object.Ref}, {Type: huma.TypeNull}}}
	return result
}
