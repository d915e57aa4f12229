package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/satchel-mcp/satchel/infra/testenv"
	"github.com/satchel-mcp/satchel/internal/app"
)

// Binary runs the built `satchel serve` as a process, on the embedded store.
var Binary = Process("serve on bolt", false, func(testing.TB) []string { return nil })

// Process returns a target that runs `satchel serve`, with the variables that
// storage gives.
func Process(name string, shared bool, storage func(testing.TB) (env []string)) Target {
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
			// Another program may take a free port before the server does.
			for range 3 {
				if started := startProcess(t, program, args, env, setup.Log); started != nil {
					return started
				}
			}
			t.Fatal("satchel serve did not start")
			return nil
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
		"ALLOW_HOST": strings.Join(c.AllowHost, ","), "TRUSTED_PROXY": strings.Join(c.TrustedProxy, ","),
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

// startProcess returns nil if the process ends before it greets.
func startProcess(t testing.TB, program string, args, env []string, log io.Writer) *ServerProcess {
	t.Helper()
	listener := listen(t)
	address := listener.Addr().String()
	check(t, listener.Close())

	cmd := exec.CommandContext(context.Background(), program, slices.Concat(args, []string{"--addr", address})...) //nolint:gosec // The program just built.
	cmd.Env, cmd.Stderr = env, log
	greeting, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	process := &ServerProcess{Cmd: cmd, address: address, ended: sync.OnceValue(cmd.Wait)}
	t.Cleanup(process.Kill)
	if !bufio.NewScanner(greeting).Scan() {
		process.Kill()
		return nil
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

var built struct {
	sync.Mutex
	path string
}

// Program returns the path of the `satchel` command, built from this checkout
// into its bin folder, where the next run finds it up to date.
func Program(t testing.TB) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	if built.path != "" {
		return built.path
	}
	root := testenv.Project(t, "")
	path := filepath.Join(root, "bin", "e2e", "satchel")
	check(t, os.MkdirAll(filepath.Dir(path), 0o750))
	// The tests of several packages may ask at once.
	lock := flock.New(path + ".lock")
	check(t, lock.Lock())
	defer func() { check(t, lock.Unlock()) }()

	build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-o", path, "./local/satchel")
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0") // As the Makefile builds, so the cache is shared.
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	built.path = path
	return path
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	check(t, err)
	return listener
}
