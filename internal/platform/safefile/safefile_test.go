//go:build unix

package safefile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/satchel-mcp/satchel/internal/platform/safefile"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := safefile.Replace(path, safefile.Bytes([]byte("old"))); err != nil {
		t.Fatal(err)
	}
	err := safefile.Replace(path, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half of the n")
		return syscall.ENOSPC
	})
	content, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if !errors.Is(err, syscall.ENOSPC) || string(content) != "old" || len(entries) != 1 {
		t.Errorf("%v; the file holds %q, among %d", err, content, len(entries))
	}
}

func TestReplaceKeepsALinkAndTheOwner(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "link")
	owner := os.Geteuid()
	if owner == 0 {
		owner = 4321 // Only root can hold another user's file.
	}
	err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chown(path, owner, -1), os.Symlink(path, link))
	if err = errors.Join(err, safefile.Replace(link, safefile.Bytes([]byte("new")))); err != nil {
		t.Fatal(err)
	}
	var info syscall.Stat_t
	content, _ := os.ReadFile(path)
	if err := syscall.Stat(path, &info); err != nil || string(content) != "new" || int(info.Uid) != owner || info.Mode&0o777 != 0o600 {
		t.Errorf("%q, owner %d, mode %o: %v", content, info.Uid, info.Mode, err)
	}
}
