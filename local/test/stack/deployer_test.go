package stack

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// need is some actions of one service on a resource, in which ID stands for the
// name that CloudFormation makes from the template's.
type need struct{ service, actions, resource string }

const functionARN = "arn:aws:lambda:*:*:function:satchel-ID"

func gatewayNeeds(path string) []need {
	return []need{{"apigateway", "GET POST PATCH DELETE", "arn:aws:apigateway:*::" + path}}
}

// needs has what it takes to create, change and delete each type of resource.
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
		{"s3", "PutObject GetObject", "arn:aws:s3:::aws-sam-cli-managed-default-samclisourcebucket-x/x"},
		{"lambda", "CreateFunction UpdateFunctionCode UpdateFunctionConfiguration PutFunctionEventInvokeConfig DeleteFunction", functionARN},
		{"iam", "CreateRole PutRolePolicy AttachRolePolicy PassRole DeleteRole", "arn:aws:iam::*:role/satchel-ID"},
		{"events", "PutRule PutTargets RemoveTargets DeleteRule", "arn:aws:events:*:*:rule/satchel-ID"},
	},
	"AWS::Lambda::Permission":              {{"lambda", "AddPermission RemovePermission", functionARN}},
	"AWS::IAM::ManagedPolicy":              {{"iam", "CreatePolicy CreatePolicyVersion DeletePolicy", "arn:aws:iam::*:policy/satchel-ID"}},
	"AWS::DynamoDB::Table":                 {{"dynamodb", "CreateTable UpdateTable UpdateTimeToLive UpdateContinuousBackups", "arn:aws:dynamodb:*:*:table/satchel-ID"}},
	"AWS::SecretsManager::Secret":          {{"secretsmanager", "CreateSecret GetRandomPassword", "arn:aws:secretsmanager:*:*:secret:ID"}},
	"AWS::Logs::LogGroup":                  {{"logs", "CreateLogGroup PutRetentionPolicy DeleteLogGroup", "arn:aws:logs:*:*:log-group:satchel-ID"}},
	"AWS::Logs::MetricFilter":              {{"logs", "PutMetricFilter DeleteMetricFilter", "arn:aws:logs:*:*:log-group:satchel-Logs-x"}},
	"AWS::SNS::Topic":                      {{"sns", "CreateTopic DeleteTopic", "arn:aws:sns:*:*:satchel-ID"}},
	"AWS::SNS::Subscription":               {{"sns", "Subscribe Unsubscribe", "arn:aws:sns:*:*:satchel-Alarms-x"}},
	"AWS::CloudWatch::Alarm":               {{"cloudwatch", "PutMetricAlarm DeleteAlarms", "arn:aws:cloudwatch:*:*:alarm:satchel-ID"}},
	"AWS::CertificateManager::Certificate": {{"acm", "RequestCertificate DescribeCertificate DeleteCertificate", "arn:aws:acm:*:*:certificate/x"}},
	"AWS::Route53::RecordSet":              {{"route53", "ChangeResourceRecordSets", "arn:aws:route53:::hostedzone/x"}},
}

func TestTheDeployerPolicyCoversTheTemplateAndNoOtherService(t *testing.T) {
	policyText, policyErr := os.ReadFile("../../../infra/deployer-policy.json")
	templateText, templateErr := os.ReadFile("../../../template.yaml")
	var deployer policy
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

	holder, used := Function{statements: deployer.Statement}, map[string]bool{}
	for id, r := range declared.Resources {
		if needs[r.Type] == nil {
			t.Errorf("%s: what does deploying a %s need?", id, r.Type)
		}
		for _, n := range needs[r.Type] {
			used[n.service] = true
			for action := range strings.FieldsSeq(n.actions) {
				if !holder.Allows(n.service+":"+action, strings.Replace(n.resource, "ID", id+"-x", 1), map[string]string{"iam:PassedToService": "lambda.amazonaws.com"}) {
					t.Errorf("%s needs %s:%s", id, n.service, action)
				}
			}
		}
	}

	// These would read or destroy the wallets' secrets and the ledger.
	withheld := []string{
		"dynamodb:DeleteTable", "dynamodb:Scan", "dynamodb:Query", "dynamodb:GetItem",
		"secretsmanager:GetSecretValue", "secretsmanager:PutSecretValue", "secretsmanager:UpdateSecret", "secretsmanager:DeleteSecret",
	}
	for _, s := range deployer.Statement {
		for _, action := range s.Action {
			if service, _, _ := strings.Cut(action, ":"); !used[service] {
				t.Errorf("nothing in the template needs %s", action)
			}
			prefix, wild := strings.CutSuffix(action, "*")
			for _, never := range withheld {
				if action == never || wild && strings.HasPrefix(never, prefix) {
					t.Errorf("%s allows %s", action, never)
				}
			}
		}
	}
}
