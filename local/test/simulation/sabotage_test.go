//go:build integration

package simulation_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// guard is a piece of the engine without which a promise must break.
type guard struct {
	name, promise string
	// file is under internal/core, and must have code exactly once.
	file, code string
	// switchable replaces code. In it, CODE stands for code, and OFF is true
	// when this guard is the one taken out.
	switchable string
}

var guards = []guard{
	// What was ordered has an identity that outlasts an invoice and a connection.
	{"one order for each invoice", paidOnce, "payment/duplicates.go",
		"ofHash := standingOf(atHash)", "CODE\nif OFF { ofHash = Standing{} }"},
	{"a replacement inherits", withinLimits, "connection/redeem.go",
		"c.InheritedAppIDs = appIDsOf(replaced)", "CODE\nif OFF { c.InheritedAppIDs = nil }"},
	{"a new key is no new order", paidOnce, "payment/duplicates.go",
		"paid != nil && paid.PaymentID != f.draft.RepeatOf", "!OFF && CODE"},
	{"a fetched invoice is a send", paidOnce, "payment/admit.go",
		`source != nil && a.draft.Payee.Name == ""`, "!OFF && CODE"},
	{"another app's unresolved send blocks", paidOnce, "payment/duplicates.go",
		"f.find(ledger.Open, anyApp)", "f.find(ledger.Open, appScope(OFF))"},

	// An outcome that is only likely is watched, checked before a retry, and corrected.
	{"a relay's refusal proves nothing", debitsCharged, "payment/deliver.go",
		"case errors.Is(err, wallet.ErrRelayRefused):", "case OFF && errors.Is(err, wallet.ErrRelayRefused):\nreturn evidence{notSent: true}\nCODE"},
	{"a failed record is watched", debitsCharged, "ledger/outcome.go",
		"return outcomes[p.Basis].watch\n", "if OFF && p.Basis == FailedRecord { return 0 }\nCODE"},
	{"a settled record is watched", onlyDebitsCharged, "ledger/outcome.go",
		"if p.Charged() && p.Proof.Fee == nil {", "if OFF && p.Basis == SettledRecord { return 0 }\nCODE"},
	{"a failure is checked before a retry", paidOnce, "payment/checkfailures.go",
		"remote, _ := e.openWalletOf(owner, p)", "if OFF { reports[i].Answered = true; return nil }\nCODE"},
	{"no retry while the wallet says pending", paidOnce, "payment/failures.go",
		"case old.WalletPending:", "case !OFF && old.WalletPending:"},
	{"a missing fee is looked up", debitsCharged, "ledger/outcome.go",
		"p.Proof.Fee == nil {\n\t\treturn longestWatch", "!OFF && CODE"},

	// One judge says what a wallet's replies and records show.
	{"an error reply is no failure", noGuessing, "wallet/nwcwallet/classify.go",
		"said.Refusal = refusals[reply.Error.Code]", "CODE\nif OFF { said.Refusal = fault.PaymentFailed }"},
	{"a listed payment needs a date to be settled", noGuessing, "wallet/nwcwallet/classify.go",
		"from == fromLookup ||", "OFF || CODE"},
	{"a payment within one provider is settled by its receiver", debitsCharged, "payment/check.go",
		"receiver != nil {", "!OFF && CODE"},

	// Limits and the ledger.
	{"the dearest hint is reserved", withinLimits, "payment/reserve.go",
		"func reserveFor(invoice *bolt11.Invoice, amount msat.Amount) msat.Amount {", "CODE\nif OFF { return usualReserve(amount) }"},
	{"a grant is used up", withinLimits, "ledger/books.go",
		"app.Value.moveGrant(&from, &to, now)", "if !OFF { CODE }"},
	{"a denial asks for approval", withinLimits, "payment/decide.go",
		"cause != nil {", "!(OFF && cause != nil && cause.Bearing == ledger.Denial) && CODE"},
	{"a commit checks the owner's rules", withinLimits, "payment/admit.go",
		"changes := []store.Change{a.payer.Account.Unchanged(), a.payer.Connection.Unchanged()}", "CODE\nif OFF { changes = nil }"},
	{"nothing is sent after a failed commit", recordedBeforeSent, "payment/admit.go",
		"a.commitUncertain = a.commitUncertain ||", "if OFF && !errors.Is(err, store.ErrConflict) { err = nil }\nCODE"},
	{"each outcome has an activity entry", audited, "ledger/books.go",
		"changes = append(changes, activity.Record(now, activityOf(b.owner, &from, &to)))", "if !OFF || to.Status != Failed { CODE }"},
	{"an abandoned call is checked", resolvedInTheEnd, "payment/check.go",
		"abandoned := p.Status", "abandoned := !OFF && p.Status"},
}

const (
	corePath = "../../../internal/core"
	// guardVariable names the guard that a run takes out.
	guardVariable = "SATCHEL_TEST_GUARD"
)

func TestTheSimulationCatchesEachGuardTakenOut(t *testing.T) {
	binary := buildWithSwitches(t)
	for _, g := range guards {
		t.Run(g.name, func(t *testing.T) {
			if output, caught := runUntilBroken(t, binary, g); !caught {
				t.Errorf("the simulation did not report %q:\n%s", g.promise, output)
			}
		})
	}
}

// buildWithSwitches builds the simulation once, with a switch at every guard.
// An overlay leaves the source as it is.
func buildWithSwitches(t *testing.T) (binary string) {
	sources := map[string]string{}
	for _, g := range guards {
		path, err := filepath.Abs(filepath.Join(corePath, g.file))
		if err != nil {
			t.Fatal(err)
		}
		original, err := os.ReadFile(path)
		source := cmp.Or(sources[path], string(original))
		if found := strings.Count(source, g.code); err != nil || found != 1 {
			t.Errorf("the guard %q has moved: %s has %q %d times (%v). Point its row at the code that now does its job.", g.name, g.file, g.code, found, err)
		}
		switched := strings.NewReplacer("CODE", g.code, "OFF", fmt.Sprintf("(guardTakenOut == %q)", g.name)).Replace(g.switchable)
		sources[path] = strings.Replace(source, g.code, switched, 1)
		sources[filepath.Join(filepath.Dir(path), "guardtakenout.go")] = fmt.Sprintf(
			"package %s\nimport \"os\"\nvar guardTakenOut = os.Getenv(%q)\n", filepath.Base(filepath.Dir(path)), guardVariable)
	}

	if t.Failed() {
		t.FailNow()
	}

	replace := map[string]string{}
	for path, source := range sources {
		replace[path] = writeTemporary(t, []byte(source))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	binary = filepath.Join(t.TempDir(), "simulation.test")
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", writeTemporary(t, overlay), "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("the switches do not compile: %v\n%s", err, output)
	}
	return binary
}

// runUntilBroken stops the simulation as soon as it reports the guard's promise.
func runUntilBroken(t *testing.T, binary string, g guard) (output string, caught bool) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	run := exec.CommandContext(ctx, binary, "-test.run", "Promises", "-test.v", "-keep-going", "-payments", "20000")
	run.Env = append(os.Environ(), guardVariable+"="+g.name)
	stdout, err := run.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	run.Stderr = run.Stdout
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for scanner := bufio.NewScanner(stdout); !caught && scanner.Scan(); {
		lines = append(lines, scanner.Text())
		caught = strings.Contains(scanner.Text(), fmt.Sprintf("broken promise %q", g.promise))
	}
	stop()
	_ = run.Wait() // It was stopped, or has failed or passed without that report.
	if caught {
		t.Log(strings.TrimSpace(lines[len(lines)-1]))
	}
	return strings.Join(lines, "\n"), caught
}

func writeTemporary(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
