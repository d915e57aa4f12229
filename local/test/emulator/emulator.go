//go:build unix

// Package emulator deploys template.yaml on this machine, for tests. The real
// function programs run under AWS's Lambda emulator and are frozen between
// invocations. A gateway routes to them by the template, and every AWS call that
// they make is held against the template's policies.
package emulator

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/test/stack"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// T is the part of testing.TB that this package uses.
type T interface {
	testenv.T
	Errorf(format string, args ...any)
}

// Options are the choices of whoever deploys.
type Options struct {
	// Endpoint is the gateway's public URL.
	Endpoint string
	// Parameters are the template's.
	Parameters map[string]string
	// Extra variables, as NAME=value, are given to every function. One that the
	// template sets for any function is left to the template.
	Extra []string
	// Overrides replace variables that the template sets, as with `sam local`.
	Overrides map[string]string
	// Key is the secret's text. It defaults to a new key.
	Key string
	// Mail gets what is sent through SES.
	Mail mail.Sender
	// Log takes all that the functions print. It must be safe for concurrent use.
	Log io.Writer
}

// Deployment is what outlasts the functions: a table, a key and AWS's services.
type Deployment struct {
	Stack *stack.Stack
	Table *testenv.Table
	// DynamoDB is the functions' way to the table, where a test can inject faults.
	DynamoDB *DynamoDB

	t       T
	options Options
}

// Deploy makes an empty deployment for the rest of the test.
func Deploy(t T, options Options) *Deployment {
	t.Helper()
	options.Key = cmp.Or(options.Key, string(vault.Generate().Text()))
	d := &Deployment{t: t, options: options, Table: testenv.NewTable(t)}
	d.DynamoDB = &DynamoDB{Endpoint: d.Table.Endpoint}

	given := map[string]string{"Table": d.Table.Name, "Table.Arn": tableARN(d.Table.Name), "Gateway.ApiEndpoint": options.Endpoint}
	maps.Copy(given, options.Parameters)
	d.Stack = testenv.Stack(t, given)
	return d
}

// Start serves the gateway until Kill or the end of the test. Functions start
// when they are first invoked, and once more for each concurrent invocation.
func (d *Deployment) Start() *Server {
	d.t.Helper()
	s := &Server{Deployment: d, programs: testenv.Build(d.t, "./functions/..."), emulator: testenv.LambdaEmulator(d.t), idle: map[string][]*environment{}}
	s.requests = make(chan struct{}, maxConcurrentRequests)
	s.lifetime, s.end = context.WithCancel(context.Background())
	s.services = httptest.NewServer(http.HandlerFunc(s.serveAWS))
	s.gateway = httptest.NewServer(http.HandlerFunc(s.serveGateway))
	d.t.Cleanup(s.Kill)
	return s
}

// env returns a function's variables. Its access key is its name, which is how
// the services know whose policy applies.
func (s *Server) env(f *stack.Function) []string {
	env := append(testenv.AWSEnv(s.services.URL),
		"AWS_ACCESS_KEY_ID="+f.Name,
		"AWS_LAMBDA_FUNCTION_NAME="+f.ID,
		fmt.Sprint("AWS_LAMBDA_FUNCTION_TIMEOUT=", f.TimeoutSeconds),
		fmt.Sprint("AWS_LAMBDA_FUNCTION_MEMORY_SIZE=", f.MemoryMB),
		"AWS_LAMBDA_LOG_STREAM_NAME=2030/01/02/[$LATEST]0123456789abcdef",
	)
	for name, value := range f.Variables {
		if override, ok := s.options.Overrides[name]; ok {
			value = override
		}
		env = append(env, name+"="+value)
	}
	return append(env, slices.DeleteFunc(slices.Clone(s.options.Extra), s.setByTemplate)...)
}

func (d *Deployment) setByTemplate(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	for _, f := range d.Stack.Functions {
		if _, ok := f.Variables[name]; ok {
			return true
		}
	}
	return false
}
