//go:build integration

package bench

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/emulator"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// List prices in US East, in dollars for a million.
const (
	lambdaRequestPrice = 0.20
	gbSecondPrice      = 13.3
	httpRequestPrice   = 1.00
	writeUnitPrice     = 0.625
	readUnitPrice      = 0.125
	logBytePrice       = 0.50 / (1 << 30) * 1e6

	// A function has one whole core at this size, and its share of one below it.
	wholeCoreMB = 1769
	// CloudWatch adds this to the size of each line.
	logOverheadBytes = 26
	pricedCalls      = 200
)

var onLambda = deployment{e2e.Lambda, func(s e2e.Server) []int { return s.(*emulator.Server).PIDsOf("mcp") }}

func init() { deployments = append(deployments, onLambda) }

func readEvent(t testing.TB, name string) []byte {
	event, err := os.ReadFile(testenv.Project(t, "events/"+name+".json"))
	check(t, err)
	return event
}

func invoke(t testing.TB, server *emulator.Server, function string, event []byte) {
	if answer, err := server.Invoke(function, event); err != nil || bytes.Contains(answer, []byte(`"errorMessage"`)) || bytes.Contains(answer, []byte(`"statusCode":5`)) {
		t.Fatalf("%s answered %.400s, %v", function, answer, err)
	}
}

// BenchmarkLambdaColdStart prints each function's CPU time, from the start of
// its process to its first answer.
func BenchmarkLambdaColdStart(b *testing.B) {
	s := newScene(b, onLambda)
	rows := [][]string{{"Cold start", "First event", "CPU (target: 25 ms)", "Memory"}}
	for _, name := range []string{"mcp/list-tools", "api/health", "oauth/server-metadata", "web/wallet", "reconcile/schedule"} {
		fill := strings.NewReplacer("${ACCESS_TOKEN}", s.agent.Token, "${COOKIE}", s.withCookie(s.owner)[1])
		function, event := path.Dir(name), []byte(fill.Replace(string(readEvent(b, name))))
		var spent []time.Duration
		var memoryMiB float64
		for range starts {
			s.in.Crash()
			server := s.server().(*emulator.Server)
			invoke(b, server, function, event)
			spent, memoryMiB = append(spent, cpuTime(b, server.PIDsOf(function)...)), peakMiB(b, server.PIDsOf(function)...)
		}
		rows = append(rows, []string{function, path.Base(name), ms(percentile(spent, 50)), fmt.Sprintf("%.0f MiB", memoryMiB)})
	}
	printTable(rows)
}

// BenchmarkLambdaCost prices calls from what they are measured to consume.
func BenchmarkLambdaCost(b *testing.B) {
	s := newScene(b, onLambda)
	server := s.server().(*emulator.Server)
	rows := [][]string{{"Call", "Read units", "Write units", "Duration", "Log bytes", "For a million"}}
	add := func(name, function string, requestPrice float64, call func()) {
		repeat := func() {
			for range pricedCalls {
				call()
			}
		}
		call()
		units := server.DynamoDB.Measure(repeat) // Metering is slow, so time is taken apart.
		logged, cpuBefore, started := len(s.in.Log()), cpuTime(b, server.PIDsOf(function)...), time.Now()
		repeat()
		took, cpu := time.Since(started)/pricedCalls, (cpuTime(b, server.PIDsOf(function)...)-cpuBefore)/pricedCalls

		memoryMB := float64(server.Stack.Functions[function].MemoryMB)
		took += time.Duration(float64(cpu) * (wholeCoreMB/memoryMB - 1))
		read, written, logBytes := units.Read/pricedCalls, units.Write/pricedCalls, float64(billedLogBytes(s.in.Log()[logged:]))/pricedCalls
		price := requestPrice + read*readUnitPrice + written*writeUnitPrice + took.Seconds()*memoryMB/1024*gbSecondPrice + logBytes*logBytePrice
		rows = append(rows, []string{
			name, fmt.Sprintf("%.1f", read), fmt.Sprintf("%.1f", written), fmt.Sprintf("%d ms", took.Milliseconds()),
			fmt.Sprintf("%.0f", logBytes), fmt.Sprintf("$%.2f", price),
		})
	}
	schedule := readEvent(b, "reconcile/schedule")
	add("Reconciler run, nothing due", "reconcile", lambdaRequestPrice, func() { invoke(b, server, "reconcile", schedule) })
	for i, kind := range []scenario{listTools, balance, payment} {
		requests := s.prepare(kind, 1+2*pricedCalls)
		add(mainNames[i], "mcp", lambdaRequestPrice+httpRequestPrice, func() {
			s.send(requests[0])
			requests = requests[1:]
		})
	}
	printTable(rows)
}

// BenchmarkLambdaContention prints what callers on one account cost each other.
// The emulators take all of a small machine, so DynamoDB is also put as far away
// as on AWS, where the callers wait for it and not for a core.
func BenchmarkLambdaContention(b *testing.B) {
	s := newScene(b, onLambda)
	var commits, delay atomic.Int64
	s.server().(*emulator.Server).DynamoDB.Inject(func(operation string, _ []byte) emulator.Fault {
		wait := time.Duration(delay.Load()) / 2
		if operation == "TransactWriteItems" {
			wait *= 2
			commits.Add(1)
		}
		time.Sleep(wait)
		return emulator.NoFault
	})
	rows := [][]string{{"Added to a commit, and half to a read", "Alone, p50", "16 callers, p50", "p99", "In 16 lone payments (target: 2)", "Commits tried for each"}}
	for _, added := range []time.Duration{0, 20 * time.Millisecond} {
		delay.Store(int64(added))
		alone := s.measure(payment, pricedCalls/4, 1)
		commits.Store(0)
		together := s.measure(payment, pricedCalls, manyCallers)
		rows = append(rows, []string{
			added.String(), ms(alone.p50), ms(together.p50), ms(together.p99), together.inLonePayments(alone),
			fmt.Sprintf("%.1f", float64(commits.Load())/float64(pricedCalls+warmUpFor(pricedCalls))),
		})
	}
	printTable(rows)
}

// billedLogBytes leaves out the emulator's lines, as the template does Lambda's.
func billedLogBytes(log string) (total int) {
	for line := range strings.Lines(log) {
		if strings.HasPrefix(line, "{") {
			total += len(line) + logOverheadBytes
		}
	}
	return total
}
