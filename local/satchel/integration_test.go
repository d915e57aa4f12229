//go:build integration && unix

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/shop"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// inspector is the MCP Inspector's command line, which launches the bridge anew
// for each call, from a host's usual configuration file.
type inspector struct {
	*computer
	node   string
	launch []string
}

func newInspector(t *testing.T, flags ...string) inspector {
	c := newComputer(t)
	env := map[string]string{}
	for _, variable := range c.env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	config, _ := json.Marshal(e2e.Args{"mcpServers": e2e.Args{"satchel": e2e.Args{
		"command": e2e.Program(t), "args": append([]string{"mcp", "serve"}, flags...), "env": env,
	}}})
	file := filepath.Join(t.TempDir(), "mcp.json")
	check(t, os.WriteFile(file, config, 0o600))
	program := filepath.Join(testenv.Npm(t, "@modelcontextprotocol/inspector@2.19.0"), "node_modules", ".bin", "mcp-inspector")
	return inspector{c, testenv.Node22(t), []string{program, "--cli", "--config", file, "--server", "satchel"}}
}

func (i inspector) run(args ...string) []byte {
	cmd := exec.CommandContext(i.t.Context(), i.node, append(i.launch, args...)...)
	cmd.Dir = i.t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + filepath.Dir(i.node), "DO_NOT_TRACK=1", "MCP_INSPECTOR_SECRET_STORE=memory"}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	printed, err := cmd.Output()
	if err != nil {
		i.t.Errorf("the Inspector: %v\n%s%s", err, printed, &stderr)
	}
	return printed
}

func (i inspector) start(tool string, args ...string) <-chan e2e.Result {
	answered := make(chan e2e.Result, 1)
	go func() {
		line := []string{"--method", "tools/call", "--tool-name", tool}
		for _, arg := range args {
			line = append(line, "--tool-arg", arg)
		}
		var answer mcp.CallToolResult
		_ = json.Unmarshal(i.run(line...), &answer) // Reading the result reports it.
		result, err := script.ReadResult(&answer)
		if err != nil {
			i.t.Error(err)
		}
		answered <- result
	}()
	return answered
}

func TestTheInspectorGoesFromNothingToAPaidSandboxInvoice(t *testing.T) {
	t.Parallel()
	i := newInspector(t)
	if listed := string(i.run("--method", "tools/list")); !strings.Contains(listed, `"wallet_pay_invoice"`) || len(i.pages()) > 0 {
		t.Fatalf("before sign-in: %.2000s", listed)
	}
	var info struct{ InstanceURL string }
	check(t, (<-i.start("get_instance_info")).Decode(&info))

	// The Inspector calls only listed tools.
	fetching := i.start("api_read", "operationId=lightning_address_get_invoice", `params={"address":"`+(&shop.Shop{Origin: info.InstanceURL}).Address()+`","amountSats":21}`)
	page := i.nextPage()
	consent(t, demoOwner(page), page, e2e.Consent{})
	if paid := <-i.start("wallet_pay_invoice", "bolt11="+(<-fetching).Bolt11); paid.Status != "SUCCEEDED" || len(i.pages()) != 1 {
		t.Errorf("got %s after the pages %v", paid, i.pages())
	}
}

func TestTheInspectorGoesThroughAnApproval(t *testing.T) {
	t.Parallel()
	in, owner, wallet := fundedOwner(t)
	i, invoice := newInspector(t, "--url", in.URL), in.World.Invoice(21)
	paying := i.start("wallet_pay_invoice", "bolt11="+invoice.Text)
	consent(t, owner.Script, i.nextPage(), approveEverything)
	approve(t, owner, i.nextPage())
	if paid := <-paying; paid.Preimage != invoice.Preimage || wallet.Truth(invoice.PaymentHash).Requests != 1 {
		t.Errorf("got %s", paid)
	}
}

func TestAnInstanceMovesFromBoltToDynamoDBAndBack(t *testing.T) {
	storage := app.Storage{DataDir: t.TempDir(), Live: true}
	storage.KeyFile = filepath.Join(storage.DataDir, "key.json")
	table, c := testenv.NewTable(t), newComputer(t)
	for _, variable := range table.Env() {
		if name, value, _ := strings.Cut(variable, "="); !strings.HasPrefix(name, app.EnvPrefix) {
			t.Setenv(name, value)
			c.env = append(c.env, variable)
		}
	}
	run := func(command, file string) {
		c.must(command, file, "--live", "--data-dir", storage.DataDir, "--key-file", storage.KeyFile, "--dynamodb-table="+storage.DynamoDBTable)
	}
	in := e2e.Start(t, servedFrom(&storage))
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)

	for _, next := range []string{table.Name, ""} {
		agent, invoice := owner.Connect(e2e.Consent{}), in.World.Invoice(21)
		agent.Want("SUCCEEDED", agent.Pay(invoice.Text))
		file := filepath.Join(t.TempDir(), "backup.jsonl")
		run("backup", file)
		check(t, in.Local().Close())
		storage.DataDir, storage.DynamoDBTable = t.TempDir(), next
		run("restore", file)
		in.Crash()
		checkRestored(t, owner, agent, invoice.Text)
	}
}
