// Package testenv fetches and starts what integration tests and benchmarks need
// beyond Go. Downloads are pinned, and kept in SATCHEL_CACHE or the user's cache
// folder. Every server listens on loopback only.
package testenv

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// T is the part of testing.TB that this package uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testenv: %v", err)
	}
}

// Project returns the path of a file of this checkout.
func Project(t T, name string) string {
	t.Helper()
	dir, err := os.Getwd()
	check(t, err)
	for !exists(filepath.Join(dir, "go.mod")) {
		if dir == filepath.Dir(dir) {
			t.Fatalf("testenv: run this inside Satchel's checkout")
		}
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, name)
}

// Shared returns the path of a file in the folder of outside material: the rig
// and the vectors. That is SATCHEL_SHARED, by default ../shared from the checkout.
func Shared(t T, name string) string {
	t.Helper()
	path := filepath.Join(cmp.Or(os.Getenv("SATCHEL_SHARED"), "../shared"), name)
	if !filepath.IsAbs(path) {
		path = Project(t, path)
	}
	if !exists(path) {
		t.Fatalf("testenv: %s is missing; set SATCHEL_SHARED to the folder that holds %s", path, name)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// cached returns the folder for one set of inputs, which fill fills the first
// time. Test processes that ask at once wait for each other.
func cached(t T, name string, inputs []string, fill func(dir string) error) string {
	t.Helper()
	root := os.Getenv("SATCHEL_CACHE")
	if root == "" {
		userCache, err := os.UserCacheDir()
		check(t, err)
		root = filepath.Join(userCache, "satchel")
	}
	root, err := filepath.Abs(root)
	check(t, err)
	dir := filepath.Join(root, fmt.Sprintf("%s-%.6x", name, sha256.Sum256([]byte(strings.Join(inputs, "\n")))))
	ready := filepath.Join(dir, ".ready")

	check(t, os.MkdirAll(root, 0o750))
	defer lock(t, dir)()
	if !exists(ready) {
		check(t, os.RemoveAll(dir))
		check(t, os.Mkdir(dir, 0o750))
		check(t, fill(dir))
		check(t, os.WriteFile(ready, nil, 0o600))
	}
	return dir
}

func lock(t T, dir string) (unlock func()) {
	t.Helper()
	file := flock.New(dir + ".lock")
	check(t, file.Lock())
	return func() { check(t, file.Unlock()) }
}

// run runs a program in dir to its end. Its output is shown only if it fails.
func run(dir, program string, args ...string) error {
	return finish(command(dir, program, args...))
}

func command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir = dir
	return cmd
}

func finish(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
