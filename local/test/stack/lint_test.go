//go:build integration

package stack_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/test/testenv"
)

func TestTheTemplatePassesCfnLintAndTheSAMTranslator(t *testing.T) {
	python := filepath.Join(testenv.Conda(t, "python=3.13", "cfn-lint=1.47.1", "aws-sam-translator=1.108.0"), "python")
	noAWS := httptest.NewServer(http.NotFoundHandler())
	defer noAWS.Close()
	check := func(path string) (string, error) {
		cmd := exec.CommandContext(t.Context(), python, "check.py", path)
		cmd.Env = append(testenv.AWSEnv(noAWS.URL), "AWS_DEFAULT_REGION="+testenv.Region)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	if output, err := check(templatePath); err != nil {
		t.Errorf("%v\n%s", err, output)
	}

	// A function that needs a route's ID shows that the check can fail.
	text, err := os.ReadFile(templatePath)
	if err != nil {
		t.Fatal(err)
	}
	circular := filepath.Join(t.TempDir(), "template.yaml")
	if err := os.WriteFile(circular, []byte(strings.Replace(string(text), "SATCHEL_ADMIN: !Ref Administrator", "SATCHEL_ADMIN: !Ref McpRoute", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := check(circular); err == nil || !strings.Contains(output, "Circular") {
		t.Errorf("a circular dependency gave %v\n%s", err, output)
	}
}
