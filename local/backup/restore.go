package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const recordsPerImport = 1000

// ErrNotEmpty means that the store holds records that a restore would mix with.
var ErrNotEmpty = errors.New("the store is not empty, and a restore never writes over data")

// Restore fills an empty store from a backup.
type Restore struct {
	Into Store
	// CheckInstance may refuse the backup's instance, before anything is written.
	CheckInstance func(app.Instance) error
	// Finish runs once the records are in, and before the instance can start.
	Finish func(context.Context) error
}

// From checks the whole backup and then restores it. Until it has finished, no
// instance starts on the store, and it can be run again with the same backup.
func (r Restore) From(ctx context.Context, file io.ReadSeeker) (Summary, error) {
	instance := app.InstanceAt()
	var restored app.Instance
	summary, err := readFromStart(file, func(item store.Item) error {
		if item.Key != instance.Key {
			return nil
		}
		return json.Unmarshal(item.Data, &restored)
	})
	if err != nil {
		return summary, fmt.Errorf("the backup cannot be used: %w", err)
	}
	if err := r.CheckInstance(restored); err != nil {
		return summary, err
	}
	if err := store.Load(ctx, r.Into, instance); err != nil {
		return summary, err
	}
	if instance.Value.Restoring != summary.Checksum {
		if err := r.requireOnly(ctx, instance.Key); err != nil {
			return summary, err
		}
	}

	instance.Value = restored
	instance.Value.Restoring = summary.Checksum
	if err := store.Save(ctx, r.Into, instance.Put()); err != nil {
		return summary, err
	}
	if err := r.importAllBut(ctx, file, instance.Key); err != nil {
		return summary, err
	}
	if err := r.Finish(ctx); err != nil {
		return summary, err
	}
	instance.Value = restored
	return summary, store.Save(ctx, r.Into, instance.Put())
}

func readFromStart(file io.ReadSeeker, visit func(store.Item) error) (Summary, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return Summary{}, fmt.Errorf("it is read twice, so it must be a file and not a pipe: %w", err)
	}
	return read(file, visit)
}

// requireOnly fails with ErrNotEmpty if the store has any record but key. A store
// that was started and never used has only that one.
func (r Restore) requireOnly(ctx context.Context, key store.Key) error {
	return r.Into.Export(ctx, func(item store.Item) error {
		if item.Key != key {
			return ErrNotEmpty
		}
		return nil
	})
}

func (r Restore) importAllBut(ctx context.Context, file io.ReadSeeker, key store.Key) error {
	var batch []store.Item
	_, err := readFromStart(file, func(item store.Item) (err error) {
		if item.Key != key {
			batch = append(batch, item)
		}
		if len(batch) == recordsPerImport {
			err, batch = r.Into.Import(ctx, batch), nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.Into.Import(ctx, batch)
}
