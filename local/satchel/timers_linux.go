package main

import (
	"syscall"
	"time"
)

// relaxTimers lets the kernel fire this process's timers up to a millisecond late.
// Go's monitor thread otherwise wakes every 70 µs during a request, and moves the
// work to another thread at each sync of the disk: a fifth of a payment's CPU.
func relaxTimers() {
	// It fails in a build with cgo, which only costs that time.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0)
}
