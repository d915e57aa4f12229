package testenv

import "log"

// Program is a T for a program that is not a test. What it starts ends with it.
type Program struct{}

// Helper implements T.
func (Program) Helper() {}

// Fatalf implements T.
func (Program) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

// Cleanup implements T.
func (Program) Cleanup(func()) {}
