// Package stack reads template.yaml, so that local runs and tests use the table,
// routes, variables and policies that a deployment gets, and not copies of them.
package stack

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"go.yaml.in/yaml/v3"
)

// Template is the part of a SAM template that is read here.
type Template struct {
	Resources map[string]Resource `yaml:"Resources"`
}

// Resource is one resource of a Template.
type Resource struct {
	Type       string    `yaml:"Type"`
	Properties yaml.Node `yaml:"Properties"`
}

// Load reads the template at path.
func Load(path string) (*Template, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var template Template
	if err := yaml.Unmarshal(text, &template); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &template, nil
}

// CreateTable creates a table with the keys and indexes of the template's. TTL
// stays off, so that nothing vanishes under a clock that a test has moved.
func (t *Template) CreateTable(ctx context.Context, client *dynamodb.Client, name string) error {
	var properties any
	table := t.Resources["Table"]
	if err := table.Properties.Decode(&properties); err != nil {
		return err
	}
	// CloudFormation and the API give these properties the same names.
	asJSON, err := json.Marshal(properties)
	if err != nil {
		return err
	}
	input := dynamodb.CreateTableInput{TableName: &name}
	if err := json.Unmarshal(asJSON, &input); err != nil {
		return err
	}
	_, err = client.CreateTable(ctx, &input)
	return err
}
