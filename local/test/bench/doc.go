// Package bench measures what each call costs the server. `make bench` runs it,
// on Linux.
//
// The server is the built program in a process of its own, and its CPU time is
// read from the kernel's clock for that process. Callers, the relay and the
// wallet run outside it. Costs are also given as ratios to the CPU time that
// go-nostr takes in the same run to sign one event and verify one, so that figures
// from different machines compare.
package bench
