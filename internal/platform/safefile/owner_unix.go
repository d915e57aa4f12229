//go:build unix

package safefile

import (
	"os"
	"syscall"
)

func keepOwner(temp, original string) error {
	var old syscall.Stat_t
	if syscall.Stat(original, &old) != nil || int(old.Uid) == os.Geteuid() {
		return nil //nolint:nilerr // With no original there is no owner to keep.
	}
	return os.Chown(temp, int(old.Uid), int(old.Gid))
}
