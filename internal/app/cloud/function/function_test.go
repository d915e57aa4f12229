//go:build integration && unix

package function_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/test/emulator"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// deploy returns a deployment, and a function that reads its log.
func deploy(t *testing.T, options emulator.Options) (*emulator.Deployment, func() string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	options.Endpoint, options.Log = "https://pay.example.com", log
	return emulator.Deploy(t, options), func() string { return string(read(t, log.Name())) }
}

func invoke(t *testing.T, server *emulator.Server, event string) (string, error) {
	t.Helper()
	answer, err := server.Invoke(filepath.Dir(event), read(t, testenv.Project(t, "events/"+event+".json")))
	return string(answer), err
}

func TestSAMLocalRunsOnTheDevelopmentKey(t *testing.T) {
	t.Parallel()
	var file struct{ Parameters map[string]string }
	if err := json.Unmarshal(read(t, testenv.Project(t, "infra/sam-local/env.json")), &file); err != nil {
		t.Fatal(err)
	}
	d, log := deploy(t, emulator.Options{Overrides: file.Parameters, Extra: []string{"AWS_SAM_LOCAL=true", "AWS_LAMBDA_LOG_STREAM_NAME=$LATEST"}})
	for name := range file.Parameters {
		if _, declared := d.Stack.Functions["mcp"].Variables[name]; !declared {
			t.Errorf("sam local would ignore %s, which the template does not declare", name)
		}
	}
	// These two stand for the container that `make sam-local` starts.
	file.Parameters["AWS_ENDPOINT_URL_DYNAMODB"], file.Parameters["SATCHEL_DYNAMODB_TABLE"] = d.Table.Endpoint, d.Table.Name

	if answer, err := invoke(t, d.Start(), "mcp/instance-info"); err != nil || !strings.Contains(answer, "http://localhost:3000/api/mcp") {
		t.Errorf("got %s, %v\n%s", answer, err, log())
	}
}

func TestADeployedFunctionRefusesToStartWithoutItsKeyOrSettings(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options emulator.Options
		logged  string
	}{
		"a private key": {emulator.Options{Key: vault.DevelopmentKey}, "the development key"},
		"a secret, though it claims to be local": {
			emulator.Options{Overrides: map[string]string{"SATCHEL_KEY_SECRET": ""}, Extra: []string{"AWS_SAM_LOCAL=true"}}, "SATCHEL_KEY_SECRET",
		},
		"a well-formed key": {emulator.Options{Key: "hunter2"}, "the key is not"},
		"its URL":           {emulator.Options{Overrides: map[string]string{"SATCHEL_ENDPOINT": ""}}, "SATCHEL_ENDPOINT"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, log := deploy(t, c.options)
			answer, err := invoke(t, d.Start(), "api/health")
			if err == nil && strings.Contains(answer, "statusCode") || !strings.Contains(log(), c.logged) || strings.Contains(log(), "hunter2") {
				t.Errorf("got %s, %v\n%s", answer, err, log())
			}
		})
	}
}

func TestARunReportsTheMetricsThatTheAlarmsWatch(t *testing.T) {
	t.Parallel()
	d, log := deploy(t, emulator.Options{})
	server := d.Start()
	if _, err := invoke(t, server, "reconcile/schedule"); err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut("\n"+log(), "\n"+`{"Payments`)
	line, _, _ := strings.Cut(`{"Payments`+rest, "\n")
	var values map[string]any
	var declared struct {
		AWS struct {
			Timestamp         int64
			CloudWatchMetrics []struct {
				Namespace  string
				Dimensions [][]string
				Metrics    []struct{ Name string }
			}
		} `json:"_aws"`
	}
	if json.Unmarshal([]byte(line), &values) != nil || json.Unmarshal([]byte(line), &declared) != nil || declared.AWS.Timestamp == 0 {
		t.Fatalf("no metrics in\n%s", log())
	}
	template, directive := string(read(t, testenv.Project(t, "template.yaml"))), declared.AWS.CloudWatchMetrics[0]
	dimension := directive.Dimensions[0][0]
	for _, metric := range directive.Metrics {
		alarm := "Namespace: " + directive.Namespace + "\n      MetricName: " + metric.Name + "\n      Dimensions: [{ Name: " + dimension + ", Value: !Ref Table }]"
		if values[metric.Name] != 0.0 || values[dimension] != d.Table.Name || !strings.Contains(template, alarm) {
			t.Errorf("%s has no value or no alarm: %s", metric.Name, line)
		}
	}
	if watched := strings.Count(template, "MetricName: Payments"); watched != len(directive.Metrics) {
		t.Errorf("alarms watch %d metrics, and a run reports %d", watched, len(directive.Metrics))
	}

	d.DynamoDB.Inject(func(string, []byte) emulator.Fault { return emulator.Throttle })
	answer, _ := invoke(t, server, "reconcile/schedule")
	if !strings.Contains(answer, "errorMessage") || !strings.Contains(log(), `"level":"ERROR"`) || strings.Count(log(), "_aws") != 1 {
		t.Errorf("a run that reached no record must fail and report nothing; got %s\n%s", answer, log())
	}
}
