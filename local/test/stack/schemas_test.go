//go:build integration

package stack_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// madeBySAM are the types that SAM makes for a function, and for its uploads.
var madeBySAM = []string{
	"AWS::Lambda::Function", "AWS::Lambda::EventInvokeConfig", "AWS::IAM::Role", "AWS::Events::Rule", "AWS::S3::Bucket", "AWS::S3::BucketPolicy",
}

// notGranted are read actions of the schemas that this template does not call for.
var notGranted = map[string]string{
	"kms:Decrypt":                   "only for a function encrypted with a customer's key",
	"secretsmanager:GetSecretValue": "the deployer must not read the key, and the template takes only its ARN",
}

func TestTheDeployerMayReadAndTagEveryResourceAsItsSchemaAsks(t *testing.T) {
	// Later versions of cfn-lint strip the handlers' permissions from their schemas.
	schemas := filepath.Join(testenv.Conda(t, "--no-deps", "cfn-lint=1.10.3"), "../cfnlint/data/schemas/providers/us_east_1")
	deployer, types := loadDeployer(t)
	checked := 0
	for id, declared := range types {
		made := []string{declared}
		if declared == "AWS::Serverless::Function" {
			made = madeBySAM
		}
		for _, name := range made {
			var schema struct {
				Handlers struct {
					Read struct{ Permissions []string }
				}
				Tagging struct{ Permissions []string }
			}
			text, err := os.ReadFile(filepath.Join(schemas, strings.ToLower(strings.ReplaceAll(name, "::", "-"))+".json"))
			if err != nil || json.Unmarshal(text, &schema) != nil {
				t.Fatalf("no schema of %s: %v", name, err)
			}
			for _, action := range slices.Concat(schema.Handlers.Read.Permissions, schema.Tagging.Permissions) {
				checked++
				onSomeResource := func(n need) bool { return n.allowed(deployer, action, id) }
				if notGranted[action] == "" && !slices.ContainsFunc(slices.Concat(needs[declared], needs["AWS::Serverless::Function"]), onSomeResource) {
					t.Errorf("%s (%s) needs %s", id, name, action)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("the schemas list no permissions")
	}
}
