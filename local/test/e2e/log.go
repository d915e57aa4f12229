package e2e

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

const shownLogBytes = 4 << 10

// Log returns all that the servers have printed.
func (in *Instance) Log() string { return in.log.String() }

// reviewLog makes every test a check that nothing panics or logs a wallet's secret.
func (in *Instance) reviewLog() {
	printed := in.Log()
	for _, sign := range []string{"panic", "secret="} {
		if at := strings.Index(printed, sign); at >= 0 {
			in.t.Errorf("the log has %q: %.2000s", sign, printed[at:])
		}
	}
	if in.t.Failed() {
		notable := strings.Join(slices.DeleteFunc(strings.Split(printed, "\n"), func(line string) bool {
			return strings.Contains(line, `"level":"INFO"`)
		}), "\n")
		in.t.Logf("the end of the log, without INFO:\n%s", notable[max(0, len(notable)-shownLogBytes):])
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
