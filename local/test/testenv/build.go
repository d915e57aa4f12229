package testenv

import (
	"os"
	"path/filepath"
	"sync"
)

var built = struct {
	sync.Mutex
	patterns map[string]bool
}{patterns: map[string]bool{}}

// Build builds the checkout's commands that match a pattern, such as
// "./functions/...", and returns their folder. The next run finds them up to date.
func Build(t T, pattern string) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	dir := Project(t, filepath.Join("bin", "test"))
	if !built.patterns[pattern] {
		check(t, os.MkdirAll(dir, 0o750))
		defer lock(t, dir)() // The tests of several packages may ask at once.
		// It compiles as the Makefile does, so Go's build cache is shared.
		build := command(Project(t, "."), "go", "build", "-buildvcs=false", "-trimpath", "-tags=lambda.norpc", "-ldflags=-w", "-o", dir, pattern)
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		check(t, finish(build))
		built.patterns[pattern] = true
	}
	return dir
}
