package stack_test

import (
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/test/stack"
	"github.com/satchel-mcp/satchel/local/test/storetest"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

const templatePath = "../../../template.yaml"

func load(t *testing.T, given map[string]string) *stack.Stack {
	t.Helper()
	s, err := stack.Load(templatePath, given)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryRouteReachesTheFunctionThatServesIt(t *testing.T) {
	config := app.DefaultConfig()
	config.Live = true
	a, err := app.New(t.Context(), config, app.Adapters{Store: storetest.NewMemory(), Keys: vault.Generate()})
	if err != nil {
		t.Fatal(err)
	}
	s, wildcard := load(t, nil), regexp.MustCompile(`\{\w+(\.\.\.)?\}`)
	for name, mount := range map[string]func(*http.ServeMux){"mcp": a.MCP, "api": a.API, "oauth": a.OAuth, "web": a.Web} {
		mux := http.NewServeMux()
		mount(mux)
		for pattern := range testenv.Patterns(t, mux) {
			_, path, _ := strings.Cut(pattern, "/")
			path = "/" + wildcard.ReplaceAllString(path, "x")
			if strings.HasSuffix(path, "/") {
				path += "x"
			}
			if key, routed := s.Route(strings.TrimSuffix(path, "{$}")); routed.Name != name {
				t.Errorf("%s serves %q, and the route %q sends that to %s", name, pattern, key, routed.Name)
			}
		}
	}
}

func TestEveryVariableIsOneThatTheCodeReads(t *testing.T) {
	given := map[string]string{
		"DomainName": "pay.example.com", "Administrator": strings.Repeat("a", 64), "Registration": "open", "MailFrom": "satchel@example.com",
	}
	for name, f := range load(t, given).Functions {
		t.Run(name, func(t *testing.T) {
			for variable, value := range f.Variables {
				t.Setenv(variable, value)
			}
			got, err := app.ConfigFromEnv()
			want := app.DefaultConfig()
			want.Live, want.Endpoint, want.DynamoDBTable, want.KeySecret = true, "https://pay.example.com", "Table", "Key"
			want.Admin, want.Registration = given["Administrator"], "open"

			if name != "oauth" {
				want.MailFrom = given["MailFrom"]
			}
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v (%v), want %+v", got, err, want)
			}
			listener := f.Variables["SATCHEL_RECONCILE_FUNCTION"]
			if handsOff := name != "reconcile"; handsOff != (listener == "ReconcileFunction") || handsOff != f.Allows("lambda:InvokeFunction", "ReconcileFunction.Arn", nil) {
				t.Error("exactly the functions that answer requests must be able to hand work to the reconcile function")
			}
		})
	}
}

func TestPoliciesAllowLittle(t *testing.T) {
	const identity = "arn:AWS::Partition:ses:AWS::Region:AWS::AccountId:identity/example.com"
	for name, f := range load(t, map[string]string{"MailFrom": "satchel@example.com"}).Functions {
		for action, resource := range map[string]string{
			"dynamodb:Scan": "Table.Arn", "dynamodb:BatchWriteItem": "Table.Arn", "dynamodb:DeleteTable": "Table.Arn", "dynamodb:PutItem": "another table",
			"secretsmanager:PutSecretValue": "Key", "secretsmanager:GetSecretValue": "another secret",
			"lambda:InvokeFunction": "McpFunction.Arn", "ses:SendEmail": identity,
		} {
			if f.Allows(action, resource, map[string]string{"ses:FromAddress": "another@example.com"}) {
				t.Errorf("%s may call %s on %s", name, action, resource)
			}
		}
		if f.Allows("ses:SendEmail", identity, map[string]string{"ses:FromAddress": "satchel@example.com"}) != (f.Variables["SATCHEL_MAIL_FROM"] != "") {
			t.Errorf("%s must be allowed to send mail exactly if it has a sender", name)
		}
	}
}
