//go:build unix

package emulator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/satchel-mcp/satchel/local/test/stack"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

const (
	// supervisor ends the emulator when its input closes, as it does however the test ends.
	supervisor = `"$@" & read -r _; kill -9 $!`
	// bootstrap tells which process is the function, so that it can be frozen.
	bootstrap = "#!/bin/sh\necho $$ >pid\nexec \"$PROGRAM\"\n"

	startTimeout = time.Minute
)

// environment is one copy of a function under the emulator. It takes one
// invocation at a time, and between them its process is stopped, as on Lambda.
type environment struct {
	name, dir, address string
	kill               func()

	mu      sync.Mutex
	process *os.Process
}

func (s *Server) startEnvironment(f *stack.Function) (*environment, error) {
	dir, err := os.MkdirTemp("", "satchel-lambda-")
	if err != nil {
		return nil, err
	}
	e := &environment{name: f.Name, dir: dir, address: testenv.FreeAddress(s.t)}
	cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", supervisor, "sh", s.emulator, "--log-level", "error",
		"--runtime-interface-emulator-address", e.address, "--runtime-api-address", testenv.FreeAddress(s.t), filepath.Join(dir, "bootstrap"))
	cmd.Env = append(s.env(f), "PROGRAM="+filepath.Join(s.programs, f.Name))
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, s.options.Log, s.options.Log
	cmd.WaitDelay = time.Second
	input, err := cmd.StdinPipe()
	if err == nil {
		// A file that is open for writing in a forked child cannot be run.
		syscall.ForkLock.RLock()
		err = os.WriteFile(filepath.Join(dir, "bootstrap"), []byte(bootstrap), 0o700)
		syscall.ForkLock.RUnlock()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	e.kill = sync.OnceFunc(func() {
		e.signal(syscall.SIGKILL)
		_ = input.Close()
		_ = cmd.Wait()
		_ = os.RemoveAll(dir)
	})
	return e, nil
}

// function returns nil until the function has started.
func (e *environment) function() *os.Process {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.process == nil {
		text, _ := os.ReadFile(filepath.Join(e.dir, "pid"))
		if id, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			e.process, _ = os.FindProcess(id) // It cannot fail on Unix.
		}
	}
	return e.process
}

func (e *environment) signal(signal syscall.Signal) {
	if process := e.function(); process != nil {
		_ = process.Signal(signal) // It may have ended.
	}
}

func (e *environment) invoke(ctx context.Context, event []byte) ([]byte, error) {
	e.signal(syscall.SIGCONT)
	response, err := e.post(ctx, event)
	for deadline := time.Now().Add(startTimeout); errors.Is(err, syscall.ECONNREFUSED) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
		response, err = e.post(ctx, event)
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || bytes.HasPrefix(answer, []byte("Task timed out"))) {
		err = fmt.Errorf("the emulator answered %s: %s", response.Status, answer)
	}
	e.signal(syscall.SIGSTOP)
	return answer, err
}

func (e *environment) post(ctx context.Context, event []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+e.address+"/2015-03-31/functions/function/invocations", bytes.NewReader(event))
	if err != nil {
		return nil, err
	}
	return http.DefaultClient.Do(request)
}
