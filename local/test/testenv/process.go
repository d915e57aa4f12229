package testenv

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

const startTimeout = 2 * time.Minute

// start starts a server and returns the first line that it prints with the
// prefix. The server's input stays open until stop is called or this process
// ends, so a server that exits at the end of its input is never left behind.
func start(cmd *exec.Cmd, prefix string) (line string, stop func(), err error) {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	_, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	kill := func() { _ = cmd.Process.Signal(os.Kill) }
	stop = func() {
		kill()
		_ = cmd.Wait()
	}
	defer time.AfterFunc(startTimeout, kill).Stop()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), prefix) {
			go io.Copy(io.Discard, output) //nolint:errcheck // Only keeps the server from blocking.
			return lines.Text(), stop, nil
		}
	}
	stop()
	return "", nil, fmt.Errorf("%s did not start:\n%s", cmd, complaints.String())
}
