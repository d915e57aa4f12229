package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// tuneRuntime gives Go's own variables defaults for a program that mostly waits.
// Waking a second thread at each step of a request costs more than the step, and
// the heap is so small that collections would come every hundred requests.
func tuneRuntime() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
}
