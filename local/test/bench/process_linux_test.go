package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/sys/unix"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cpuTime sums the processes' user and system time. /proc would give only 10 ms ticks.
func cpuTime(t testing.TB, pids ...int) (total time.Duration) {
	for _, pid := range pids {
		var spent unix.Timespec
		check(t, unix.ClockGettime(int32(^pid<<3|2), &spent)) // As clock_getcpuclockid makes the ID.
		total += time.Duration(spent.Nano())
	}
	return total
}

// peakMiB is the largest resident size that any of the processes has had.
func peakMiB(t testing.TB, pids ...int) (most float64) {
	for _, pid := range pids {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		check(t, err)
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kib float64
		_, err = fmt.Sscan(rest, &kib)
		check(t, err)
		most = max(most, kib/1024)
	}
	return most
}

// measureBaseline must run while this process does nothing else.
func measureBaseline(t testing.TB) time.Duration {
	const batches, perBatch = 15, 40
	key := nostr.GeneratePrivateKey()
	var samples []time.Duration
	for range batches {
		before := cpuTime(t, os.Getpid())
		for i := range perBatch {
			event := nostr.Event{Kind: 23194, CreatedAt: nostr.Timestamp(i), Content: strings.Repeat("x", 200)}
			check(t, event.Sign(key))
			if valid, err := event.CheckSignature(); !valid {
				t.Fatal(err)
			}
		}
		samples = append(samples, (cpuTime(t, os.Getpid())-before)/perBatch)
	}
	return percentile(samples, 50)
}

func percentile[T time.Duration | int](samples []T, percent int) T {
	return slices.Sorted(slices.Values(samples))[(len(samples)-1)*percent/100]
}
