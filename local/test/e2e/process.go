package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// Binary runs the built `satchel serve` as a process, on the embedded store.
var Binary = asProcess("serve on bolt", false, func(testing.TB) []string { return nil })

// asProcess returns a target that runs `satchel serve`, with the variables that
// storage gives.
func asProcess(name string, shared bool, storage func(testing.TB) (env []string)) Target {
	return Target{Name: name, Shared: shared, Deploy: func(t testing.TB, setup Setup) func() Server {
		t.Helper()
		program, args := Program(t), []string{"serve", "--data-dir", t.TempDir()}
		if setup.Config.Live {
			args = append(args, "--live")
		}
		inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, app.EnvPrefix+"_") })
		env := slices.Concat(inherited, setup.Env(), storage(t))
		return func() Server {
			t.Helper()
			return startProcess(t, program, args, env, setup.Log)
		}
	}}
}

// Env returns the settings as SATCHEL_* variables, apart from where to listen
// and to store.
func (s Setup) Env() []string {
	c := s.Config
	var env []string
	for name, value := range map[string]any{
		"ENDPOINT": c.Endpoint, "ADMIN": c.Admin, "REGISTRATION": c.Registration,
		"PRICE_SOURCE": strings.Join(c.PriceSource, ","),
		"ALLOW_HOST":   strings.Join(c.AllowHost, ","), "TRUSTED_PROXY": strings.Join(c.TrustedProxy, ","),
		"RATE_LIMIT": c.RateLimit, "RATE_LIMIT_ANONYMOUS": c.RateLimitAnonymous,
		"PAYMENT_WAIT": c.PaymentWait, "RECONCILE_EVERY": c.ReconcileEvery,
		"SMTP_URL": c.SMTPURL, "MAIL_FROM": c.MailFrom, "LOG_LEVEL": c.LogLevel,
	} {
		env = append(env, fmt.Sprintf("%s_%s=%v", app.EnvPrefix, name, value))
	}
	return env
}

// ServerProcess is a running `satchel serve`.
type ServerProcess struct {
	*exec.Cmd
	address string
	ended   func() error
}

// startProcess returns once the server has greeted, which it does when it listens.
func startProcess(t testing.TB, program string, args, env []string, log io.Writer) *ServerProcess {
	t.Helper()
	address := testenv.FreeAddress(t)
	cmd := exec.CommandContext(context.Background(), program, slices.Concat(args, []string{"--addr", address})...) //nolint:gosec // The program just built.
	cmd.Env, cmd.Stderr = env, log
	greeting, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	process := &ServerProcess{Cmd: cmd, address: address, ended: sync.OnceValue(cmd.Wait)}
	t.Cleanup(process.Kill)
	if !bufio.NewScanner(greeting).Scan() {
		t.Fatalf("satchel serve did not start: %v", process.Wait())
	}
	return process
}

// Address implements Server.
func (p *ServerProcess) Address() string { return p.address }

// Kill sends SIGKILL and waits for the end.
func (p *ServerProcess) Kill() {
	_ = p.Process.Kill() // It may have ended already.
	_ = p.Wait()
}

// Wait waits for the process to end. It may be called more than once.
func (p *ServerProcess) Wait() error { return p.ended() }

// Program returns the path of the `satchel` command, built from this checkout.
func Program(t testing.TB) string {
	t.Helper()
	return filepath.Join(testenv.Build(t, "./local/satchel"), "satchel")
}
