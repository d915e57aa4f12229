package stack

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// resolver works out the intrinsic functions that the template uses.
type resolver struct {
	Parameters map[string]struct {
		Default string `yaml:"Default"`
	} `yaml:"Parameters"`
	Conditions map[string]yaml.Node `yaml:"Conditions"`

	given map[string]string
	err   error
}

// value returns nil for AWS::NoValue, and leaves that out of lists and maps.
func (r *resolver) value(node *yaml.Node) any {
	switch node.Tag {
	case "!Ref", "!GetAtt":
		if node.Value == "AWS::NoValue" {
			return nil
		}
		return r.reference(node.Value)
	case "!Sub":
		return os.Expand(node.Value, r.reference)
	case "!Condition":
		return r.holds(node.Value)
	case "!If":
		if r.holds(node.Content[0].Value) {
			return r.value(node.Content[1])
		}
		return r.value(node.Content[2])
	case "!Equals":
		return r.value(node.Content[0]) == r.value(node.Content[1])
	case "!Not":
		return r.value(node.Content[0]) == false
	case "!And":
		return !slices.Contains(r.list(node), false)
	case "!Or":
		return slices.Contains(r.list(node), true)
	case "!!seq":
		return r.list(node)
	case "!!map":
		fields := map[string]any{}
		for pair := range slices.Chunk(node.Content, 2) {
			if value := r.value(pair[1]); value != nil {
				fields[pair[0].Value] = value
			}
		}
		return fields
	default:
		if !strings.HasPrefix(node.Tag, "!!") {
			r.err = fmt.Errorf("line %d: package stack does not know %s", node.Line, node.Tag)
		}
		var scalar any
		_ = node.Decode(&scalar) // Every scalar fits.
		return scalar
	}
}

func (r *resolver) list(node *yaml.Node) (values []any) {
	for _, element := range node.Content {
		if value := r.value(element); value != nil {
			values = append(values, value)
		}
	}
	return values
}

func (r *resolver) holds(condition string) bool {
	node := r.Conditions[condition]
	return r.value(&node) == true
}

func (r *resolver) reference(name string) string {
	if value, ok := r.given[name]; ok {
		return value
	}
	if parameter, ok := r.Parameters[name]; ok {
		return parameter.Default
	}
	return name
}
