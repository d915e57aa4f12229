// Package safefile writes files that only their owner can read, and that
// appear whole or not at all, even across a crash or on a full disk.
package safefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Replace puts what write produces at path, in place of any file there.
// The new file keeps the old one's owner, so that a service can still read what
// root has changed, and a symbolic link keeps pointing at it.
func Replace(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return writeAndMove(path, write, func(from, to string) error {
		if err := keepOwner(from, to); err != nil {
			return err
		}
		return os.Rename(from, to)
	})
}

// Create is like Replace, but fails with fs.ErrExist if path is taken.
func Create(path string, write func(io.Writer) error) error {
	return writeAndMove(path, write, os.Link)
}

// Bytes is the write function for content that is already in memory.
func Bytes(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

func writeAndMove(path string, write func(io.Writer) error, move func(from, to string) error) error {
	dir := filepath.Dir(path)
	temp, err := os.CreateTemp(dir, "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name()) //nolint:errcheck // Already gone after a rename.
	if err := errors.Join(write(temp), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := move(temp.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(dir); err == nil { //nolint:gosec // The caller's own folder.
		_, _ = folder.Sync(), folder.Close() // Windows cannot sync a folder.
	}
	return nil
}
