//go:build integration && unix

package e2e

import (
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/test/emulator"
)

// Lambda runs the functions of template.yaml under AWS's emulator, on DynamoDB
// Local. Its servers are *emulator.Server.
var Lambda = Target{Name: "lambda", Shared: true, Deploy: func(t testing.TB, setup Setup) func() Server {
	t.Helper()
	config := setup.Config
	if config.Sandbox() {
		t.Fatal("the functions are always live")
	}
	deployment := emulator.Deploy(t, emulator.Options{
		Endpoint: config.Endpoint,
		Parameters: map[string]string{
			"Administrator": config.Admin, "Registration": config.Registration, "MailFrom": config.MailFrom,
			"PriceSources": strings.Join(config.PriceSource, ","),
		},
		Extra: setup.Env(),
		Mail:  setup.Adapters.Mail,
		Log:   setup.Log,
	})
	return func() Server {
		t.Helper()
		server := deployment.Start()
		server.Schedule(config.ReconcileEvery)
		return server
	}
}}

func init() { Targets = append(Targets, Lambda) }
