package bench

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

const (
	// Three kinds of call, by one caller and by many, make 3,000 calls.
	mainCalls   = 500
	manyCallers = 16
	// otherCalls stays within the fixed limits on pages, addresses and invoices.
	otherCalls = 20
	starts     = 9
)

var mainNames = []string{"`tools/list`", "Balance", "Payment"}

// BenchmarkMainCalls prints the calls that have targets, for each deployment.
func BenchmarkMainCalls(b *testing.B) {
	printBaseline(b)
	trips, rows := newTripCounter(b), [][]string{{"Measure", "Target"}}
	row := 0
	add := func(name, target, figure string) {
		if row++; row == len(rows) {
			rows = append(rows, []string{name, target})
		}
		rows[row] = append(rows[row], figure)
	}
	for _, d := range deployments {
		s := newScene(b, d)
		rows[0], row = append(rows[0], d.target.Name), 0
		connections := s.in.World.Relay.Stats().Connections
		for i, kind := range []scenario{listTools, balance, payment} {
			// A shared machine's speed drifts, so the baseline is timed again beside each call.
			alone, f, together := s.measure(kind, mainCalls, 1), baseline(measureBaseline(b)), s.measure(kind, mainCalls, manyCallers)
			add(mainNames[i]+": CPU with 1 caller", []string{"2×", "2.5×", "5.5×"}[i], f.show(alone.cpu))
			add("CPU with 16 callers", "", f.show(together.cpu))
			add("p50 and p99 with 1 caller", "", ms(alone.p50)+", "+ms(alone.p99))
			add("p50 and p99 with 16 callers", "", ms(together.p50)+", "+ms(together.p99))
			if kind.name == payment.name {
				add("That p99, in 16 lone payments", "2", together.inLonePayments(alone))
			}
		}
		add("Peak memory after 3,000 calls", "56 MiB", fmt.Sprintf("%.0f MiB", peakMiB(b, s.pids(s.server())...)))
		add("New relay connections in them", "0", fmt.Sprint(s.in.World.Relay.Stats().Connections-connections))
		started := s.startUp()
		add("Start to first answer", "25 ms", ms(started.p50))
		add("Its CPU", "25 ms", ms(started.cpu))
		add("Store round trips: list, balance, payment", "1, 1, 4", fmt.Sprintf("%d, %d, %d", trips.of(listTools), trips.of(balance), trips.of(payment)))
	}
	printTable(rows)
}

// inLonePayments divides the p99 of many callers by the time that they would take in turn.
func (c cost) inLonePayments(alone cost) string {
	return fmt.Sprintf("%.1f", float64(c.p99)/float64(manyCallers*alone.p50))
}

// BenchmarkEveryCall prints everything else, on a small instance and a large one.
func BenchmarkEveryCall(b *testing.B) {
	f, trips := printBaseline(b), newTripCounter(b)
	rows := [][]string{{"On bbolt", "Round trips", "p50", "p99", "Server CPU", "When large", "Ratio"}}
	add := func(name, roundTrips string, onSmall, onLarge cost) {
		rows = append(rows, []string{
			name, roundTrips, ms(onSmall.p50), ms(onSmall.p99), f.show(onSmall.cpu), f.show(onLarge.cpu),
			fmt.Sprintf("%.1f", float64(onLarge.cpu)/float64(onSmall.cpu)),
		})
	}
	few, many := newScene(b, onBolt), newScene(b, onBolt)
	add("reconciler, for each payment due", "", few.reconcile(small), many.reconcile(large))
	for _, kind := range everyScenario() {
		costs := sideBySide(kind, few, many)
		add(kind.name, fmt.Sprint(trips.of(kind)), costs[0], costs[1])
	}
	add("the bridge's own share of a balance", "", few.throughBridge(mainCalls), many.throughBridge(mainCalls))
	add("start to first answer", "", few.startUp(), many.startUp())
	printTable(rows)
	fmt.Printf("Small starts with 100 payments and 100 invoices. Large has %d accounts, %d payments, %d invoices and %d unresolved. Both span a month.\n",
		large.accounts, large.payments, large.invoices, large.unresolved)
}

// sideBySide calls the instances in turn and gives each one's median, since over
// so few calls a garbage collection or a busy moment would decide the ratio.
func sideBySide(kind scenario, scenes ...*scene) []cost {
	const warmUp = 2
	requests := make([][]request, len(scenes))
	for i, s := range scenes {
		requests[i] = s.prepare(kind, warmUp+otherCalls)
	}
	took, spent := make([][]time.Duration, len(scenes)), make([][]time.Duration, len(scenes))
	for call := range warmUp + otherCalls {
		for i, s := range scenes {
			before := s.cpuTime()
			took[i] = append(took[i], s.send(requests[i][call]))
			time.Sleep(time.Millisecond) // The kernel counts a thread's time when it stops running.
			spent[i] = append(spent[i], s.cpuTime()-before)
		}
	}
	costs := make([]cost, len(scenes))
	for i := range costs {
		costs[i] = cost{percentile(spent[i][warmUp:], 50), percentile(took[i][warmUp:], 50), percentile(took[i][warmUp:], 99)}
	}
	return costs
}

// startUp restarts the server, and times it to its first list of tools.
func (s *scene) startUp() cost {
	var took, spent []time.Duration
	for _, first := range s.prepare(listTools, starts) {
		s.server().Kill()
		started := time.Now()
		s.in.Crash()
		s.send(first)
		took, spent = append(took, time.Since(started)), append(spent, s.cpuTime())
	}
	return cost{percentile(spent, 50), percentile(took, 50), percentile(took, 99)}
}

// reconcile grows the instance, and measures the run that follows its start.
func (s *scene) reconcile(to size) cost {
	s.grow(to)
	before := s.cpuTime()
	e2e.Eventually(s.t, "the reconciler has checked them all", func() bool {
		return strings.Contains(s.in.Log(), fmt.Sprintf(`"checked":%d,`, to.unresolved))
	})
	return cost{cpu: (s.cpuTime() - before) / time.Duration(to.unresolved)}
}

// throughBridge gives the bridge's CPU time, and the time that the host waits.
func (s *scene) throughBridge(count int) cost {
	bridge := exec.Command(e2e.Program(s.t), "mcp", "serve", "--url", "http://"+s.server().Address(), "--no-browser", "--no-keyring")
	bridge.Env = []string{"HOME=" + s.t.TempDir(), "SATCHEL_TOKEN=" + s.agent.Token}
	host, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(s.t.Context(), &mcp.CommandTransport{Command: bridge}, nil)
	check(s.t, err)
	defer host.Close()
	call := func() time.Duration {
		started := time.Now()
		if answer, err := host.CallTool(s.t.Context(), &mcp.CallToolParams{Name: balance.name}); err != nil || answer.IsError {
			s.t.Fatalf("through the bridge: %v, %v", answer, err)
		}
		return time.Since(started)
	}
	call()
	took, before := make([]time.Duration, count), cpuTime(s.t, bridge.Process.Pid)
	for i := range took {
		took[i] = call()
	}
	return cost{(cpuTime(s.t, bridge.Process.Pid) - before) / time.Duration(count), percentile(took, 50), percentile(took, 99)}
}

// tripCounter is an instance in this process, whose store counts round trips.
type tripCounter struct {
	*scene
	counter *storetest.Counter
}

func newTripCounter(t testing.TB) tripCounter {
	counter := &storetest.Counter{Store: storetest.Bolt(t)}
	return tripCounter{newScene(t, deployment{target: e2e.InProcess("counted", func(testing.TB) store.Store { return counter })}), counter}
}

// of gives the fewest in sequence: a call may also lease permits or note a connection's use.
func (c tripCounter) of(kind scenario) int {
	var counts []int
	for _, r := range c.prepare(kind, 5) {
		c.counter.Take()
		c.send(r)
		counts = append(counts, c.counter.Take())
	}
	return slices.Min(counts)
}

// baseline is the CPU time to sign one Nostr event and verify one.
type baseline time.Duration

func printBaseline(t testing.TB) baseline {
	e2e.Program(t)
	f := measureBaseline(t)
	fmt.Printf("\nRatios (×) are to signing and verifying one Nostr event, which takes %s, on %d cores with %s\n\n", ms(f), runtime.NumCPU(), runtime.Version())
	return baseline(f)
}

func (f baseline) show(d time.Duration) string {
	return fmt.Sprintf("%s (%.2f×)", ms(d), float64(d)/float64(f))
}

func ms(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}

// printTable prints Markdown, lined up so that it also reads in a terminal.
func printTable(rows [][]string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	for i, row := range rows {
		fmt.Fprintf(table, "| %s\t|\n", strings.Join(row, "\t| "))
		if i == 0 {
			fmt.Fprintf(table, "%s|\n", strings.Repeat("| ---\t", len(row)))
		}
	}
	_ = table.Flush() // There is nowhere left to report to.
	fmt.Println()
}
