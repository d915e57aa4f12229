// Package bolt is the store in one local file, for an instance in one process.
package bolt

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// lockWait covers a previous process that is just exiting.
const lockWait = 500 * time.Millisecond

// ErrInUse means that another process has the file open.
var ErrInUse = errors.New("another Satchel process is using this store")

// Store implements store.Store.
type Store struct {
	db *bbolt.DB

	queueMu sync.Mutex
	queue   []*change
	// writer is held by the caller that is committing the queue.
	writer chan struct{}

	stopSweeping context.CancelFunc
	sweeping     sync.WaitGroup
}

// Open opens the file at path, creating it if need be, and drops what has
// expired from time to time until Close.
func Open(path string) (*Store, error) { return open(path, true) }

// OpenUnsynced is Open for data that need not survive a power cut, such as a test's.
func OpenUnsynced(path string) (*Store, error) { return open(path, false) }

func open(path string, synced bool) (*Store, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout:      lockWait,
		NoStatistics: true,
		NoSync:       !synced,
		NoGrowSync:   !synced,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%w: stop it, or choose another data folder (%s)", ErrInUse, path)
	}
	if err == nil {
		if err = createBucket(db); err != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the store %s: %w", path, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Store{db: db, writer: make(chan struct{}, 1), stopSweeping: cancel}
	s.sweeping.Go(func() { s.sweepUntilDone(ctx) })
	return s, nil
}

// createBucket writes only to a new file, so that a start waits for no disk
// and works on a full one.
func createBucket(db *bbolt.DB) error {
	exists := false
	if err := db.View(func(tx *bbolt.Tx) error { exists = tx.Bucket(bucketName) != nil; return nil }); err != nil || exists {
		return err
	}
	return db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucket(bucketName)
		return err
	})
}

// Close waits for transactions in progress and releases the file.
func (s *Store) Close() error {
	s.stopSweeping()
	s.sweeping.Wait()
	return s.db.Close()
}
