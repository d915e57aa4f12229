package vault

import (
	"context"
	"os"

	"github.com/satchel-mcp/satchel/internal/platform/safefile"
)

// File is the path of a key file, which only its owner can read.
type File string

// Read is the file's Source.
func (f File) Read(context.Context) ([]byte, error) { return os.ReadFile(string(f)) }

// Create writes a new key. It fails with fs.ErrExist rather than replace one.
func (f File) Create() error { return safefile.Create(string(f), safefile.Bytes(Generate().Text())) }

// Write replaces the file's content in one step.
func (f File) Write(_ context.Context, text []byte) error {
	return safefile.Replace(string(f), safefile.Bytes(text))
}
