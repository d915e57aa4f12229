package stack_test

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/satchel-mcp/satchel/local/test/stack"
)

// need is some actions of one service on a resource, in which ID stands for the
// name that CloudFormation makes from the template's.
type need struct{ service, actions, resource string }

// allowed reports whether CloudFormation may call action on the need's resource.
func (n need) allowed(deployer stack.Policy, action, id string) bool {
	return deployer.Allows(action, strings.Replace(n.resource, "ID", id+"-x", 1), map[string]string{
		"iam:PassedToService": "lambda.amazonaws.com", "aws:CalledViaFirst": "cloudformation.amazonaws.com",
	})
}

const functionARN = "arn:aws:lambda:*:*:function:satchel-ID"

func gatewayNeeds(path string) []need {
	return []need{{"apigateway", "GET POST PATCH DELETE", "arn:aws:apigateway:*::" + path}}
}

// needs has what it takes to create, change and delete each type of resource.
// It includes the read and tag actions that are newer than the schemas in schemas_test.go.
var needs = map[string][]need{
	"AWS::ApiGatewayV2::Api":         gatewayNeeds("/apis"),
	"AWS::ApiGatewayV2::Stage":       gatewayNeeds("/apis/x/stages"),
	"AWS::ApiGatewayV2::Route":       gatewayNeeds("/apis/x/routes"),
	"AWS::ApiGatewayV2::Integration": gatewayNeeds("/apis/x/integrations"),
	"AWS::ApiGatewayV2::ApiMapping":  gatewayNeeds("/domainnames/x/apimappings"),
	"AWS::ApiGatewayV2::DomainName":  gatewayNeeds("/domainnames"),
	"AWS::Serverless::Function": {
		{"cloudformation", "CreateChangeSet", "arn:aws:cloudformation:*:aws:transform/Serverless-2016-10-31"},
		// sam deploy --guided and sam delete stop unless they may look for a stack of container images.
		{"cloudformation", "DescribeStacks", "arn:aws:cloudformation:*:*:stack/satchel-0a1b2c3d-CompanionStack/*"},
		{"s3", "PutObject GetObject GetObjectVersion ListTagsForResource TagResource UntagResource", "arn:aws:s3:::aws-sam-cli-managed-default-samclisourcebucket-x/x"},
		{"lambda", "CreateFunction UpdateFunctionCode UpdateFunctionConfiguration PutFunctionEventInvokeConfig DeleteFunction", functionARN},
		{"iam", "CreateRole PutRolePolicy AttachRolePolicy PassRole DeleteRole ListRoleTags", "arn:aws:iam::*:role/satchel-ID"},
		{"events", "PutRule PutTargets RemoveTargets DeleteRule ListTagsForResource UntagResource", "arn:aws:events:*:*:rule/satchel-ID"},
	},
	"AWS::Lambda::Permission":              {{"lambda", "AddPermission RemovePermission", functionARN}},
	"AWS::IAM::ManagedPolicy":              {{"iam", "CreatePolicy CreatePolicyVersion DeletePolicy", "arn:aws:iam::*:policy/satchel-ID"}},
	"AWS::DynamoDB::Table":                 {{"dynamodb", "CreateTable UpdateTable UpdateTimeToLive UpdateContinuousBackups DeleteTable", "arn:aws:dynamodb:*:*:table/satchel-ID"}},
	"AWS::SecretsManager::Secret":          {{"secretsmanager", "CreateSecret GetRandomPassword DeleteSecret", "arn:aws:secretsmanager:*:*:secret:ID"}},
	"AWS::Logs::LogGroup":                  {{"logs", "CreateLogGroup PutRetentionPolicy DeleteLogGroup DescribeIndexPolicies DescribeResourcePolicies", "arn:aws:logs:*:*:log-group:satchel-ID"}},
	"AWS::Logs::MetricFilter":              {{"logs", "PutMetricFilter DeleteMetricFilter", "arn:aws:logs:*:*:log-group:satchel-Logs-x"}},
	"AWS::SNS::Topic":                      {{"sns", "CreateTopic DeleteTopic", "arn:aws:sns:*:*:satchel-ID"}},
	"AWS::SNS::Subscription":               {{"sns", "Subscribe Unsubscribe", "arn:aws:sns:*:*:satchel-Alarms-x"}},
	"AWS::CloudWatch::Alarm":               {{"cloudwatch", "PutMetricAlarm DeleteAlarms", "arn:aws:cloudwatch:*:*:alarm:satchel-ID"}},
	"AWS::CertificateManager::Certificate": {{"acm", "RequestCertificate DescribeCertificate DeleteCertificate ListTagsForCertificate RemoveTagsFromCertificate", "arn:aws:acm:*:*:certificate/x"}},
	"AWS::Route53::RecordSet":              {{"route53", "ChangeResourceRecordSets", "arn:aws:route53:::hostedzone/x"}},
}

// loadDeployer returns the deployer's policy, and the template's types by resource ID.
func loadDeployer(t *testing.T) (deployer stack.Policy, types map[string]string) {
	t.Helper()
	policyText, policyErr := os.ReadFile("../../../infra/deployer-policy.json")
	templateText, templateErr := os.ReadFile(templatePath)
	var declared struct {
		Resources map[string]struct {
			Type string `yaml:"Type"`
		} `yaml:"Resources"`
	}
	if err := errors.Join(policyErr, templateErr, json.Unmarshal(policyText, &deployer), yaml.Unmarshal(templateText, &declared)); err != nil {
		t.Fatal(err)
	}
	if size := len(strings.Join(strings.Fields(string(policyText)), "")); size > 6144 {
		t.Errorf("the policy has %d characters, more than IAM takes", size)
	}
	types = map[string]string{}
	for id, r := range declared.Resources {
		types[id] = r.Type
	}
	return deployer, types
}

func TestTheDeployerPolicyCoversTheTemplateAndNoOtherService(t *testing.T) {
	deployer, types := loadDeployer(t)
	used := map[string]bool{}
	for id, declared := range types {
		if needs[declared] == nil {
			t.Errorf("%s: what does deploying a %s need?", id, declared)
		}
		for _, n := range needs[declared] {
			used[n.service] = true
			for action := range strings.FieldsSeq(n.actions) {
				if !n.allowed(deployer, n.service+":"+action, id) {
					t.Errorf("%s needs %s:%s", id, n.service, action)
				}
			}
		}
	}
	for _, s := range deployer.Statement {
		for _, action := range s.Action {
			if service, _, _ := strings.Cut(action, ":"); !used[service] {
				t.Errorf("nothing in the template needs %s", action)
			}
		}
	}
}

func TestTheDeployerCannotDirectlyReadOrDestroyTheTableOrTheKey(t *testing.T) {
	deployer, _ := loadDeployer(t)
	for _, withheld := range []need{
		{"dynamodb", "DeleteTable Scan Query GetItem", "arn:aws:dynamodb:*:*:table/satchel-Table-x"},
		{"secretsmanager", "GetSecretValue PutSecretValue UpdateSecret DeleteSecret", "arn:aws:secretsmanager:*:*:secret:Key-x"},
	} {
		for action := range strings.FieldsSeq(withheld.actions) {
			if deployer.Allows(withheld.service+":"+action, withheld.resource, nil) {
				t.Errorf("the deployer may call %s", action)
			}
		}
	}
}

func TestTheTableAndTheKeyOutliveTheStackButNotAFailedFirstDeploy(t *testing.T) {
	text, err := os.ReadFile(templatePath)
	var declared struct {
		Resources map[string]map[string]any `yaml:"Resources"`
	}
	if err := errors.Join(err, yaml.Unmarshal(text, &declared)); err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{"Table", "Key"} {
		if r := declared.Resources[id]; r["DeletionPolicy"] != "RetainExceptOnCreate" || r["UpdateReplacePolicy"] != "Retain" {
			t.Errorf("%s has the policies %v and %v", id, r["DeletionPolicy"], r["UpdateReplacePolicy"])
		}
	}
}
