//go:build integration

package simulation_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Each row takes one guard out of the engine, by an overlay that leaves the
// source as it is. The simulation must then report that promise broken.
var sabotage = []struct{ promise, file, guard, without string }{
	{"at most once", "earlier.go", "if !a.ledger.hash.Exists() {", "if true {"},
	{"recorded before sent", "admit.go", "a.inDoubt = a.inDoubt ||", "if err != nil && !errors.Is(err, store.ErrConflict) { return nil }\n_ ="},
	{"within budget", "decide.go", "remaining(limitSats, now); needed > left", "remaining(limitSats, now); p.Amount > left"},
	{"no guessing", "evidence.go", "nwc.CodeQuotaExceeded: ", "nwc.CodePaymentFailed: "},
	{"stopped means stopped", "admit.go", ", a.payer.Account.Unchanged(), a.payer.Connection.Unchanged())", ")"},
	{"audited", "ledger.go", "to.Status != from.Status", "to.Status != Failed"},
	{"resolved in the end", "reconcile.go", "age > reconcileTime", "age > time.Second"},
}

func TestTheSimulationCatchesABrokenGuard(t *testing.T) {
	for _, s := range sabotage {
		t.Run(s.promise, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("../../../internal/core/payment", s.file))
			if err != nil {
				t.Fatal(err)
			}
			source, err := os.ReadFile(path)
			if err != nil || strings.Count(string(source), s.guard) != 1 {
				t.Fatalf("%s no longer has exactly one %q: %v", s.file, s.guard, err)
			}
			broken := write(t, s.file, []byte(strings.Replace(string(source), s.guard, s.without, 1)))
			overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{path: broken}})
			if err != nil {
				t.Fatal(err)
			}

			output, _ := exec.Command("go", "test", "-vet=off", "-overlay", write(t, "overlay.json", overlay),
				"-run", "Promises", ".", "-payments", "5000").CombinedOutput()
			if !strings.Contains(string(output), fmt.Sprintf("broken promise %q", s.promise)) {
				t.Errorf("the simulation did not notice:\n%s", output)
			}
		})
	}
}

func write(t *testing.T, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
