// Package stack reads template.yaml, so that local runs and tests use the table,
// routes, variables and policies that a deployment gets, and not copies of them.
package stack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"go.yaml.in/yaml/v3"
)

// Stack is a template as it would be deployed.
type Stack struct {
	// Functions are by the last element of their CodeUri, such as "mcp".
	Functions map[string]*Function

	table  dynamodb.CreateTableInput
	routes map[string]*Function
}

type resource struct {
	Type       string
	Properties json.RawMessage
}

type template struct {
	Globals   struct{ Function json.RawMessage }
	Resources map[string]resource
}

// Load reads the template at path. Given has the values of parameters, and of
// what only a deployment would know, such as "Table" or "Gateway.ApiEndpoint".
// Any other reference to a resource stands for itself, as in "Table.Arn".
func Load(path string, given map[string]string) (*Stack, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s, err := parse(text, given)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parse(text []byte, given map[string]string) (*Stack, error) {
	r := resolver{given: given}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	if err := root.Decode(&r); err != nil {
		return nil, err
	}
	resolved, err := json.Marshal(r.value(root.Content[0]))
	if err := errors.Join(r.err, err); err != nil {
		return nil, err
	}
	var t template
	if err := json.Unmarshal(resolved, &t); err != nil {
		return nil, err
	}

	s := new(Stack)
	// CloudFormation and DynamoDB give a table's properties the same names.
	if err := json.Unmarshal(t.Resources["Table"].Properties, &s.table); err != nil {
		return nil, err
	}
	if s.Functions, err = t.functions(); err != nil {
		return nil, err
	}
	s.routes, err = t.routes(s.Functions)
	return s, err
}

// CreateTable creates a table with the keys and indexes of the template's. TTL
// stays off, so that nothing vanishes under a clock that a test has moved.
func (s *Stack) CreateTable(ctx context.Context, client *dynamodb.Client, name string) error {
	input := s.table
	input.TableName = &name
	_, err := client.CreateTable(ctx, &input)
	return err
}
