//go:build !unix

package safefile

// A new file takes its access rules from its folder here.
func keepOwner(_, _ string) error { return nil }
