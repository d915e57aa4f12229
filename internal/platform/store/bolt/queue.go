package bolt

import (
	"context"
	"errors"
	"fmt"
)

// change is one caller's part of a transaction. If apply returns an error it
// must have written nothing, since the others' writes are still committed.
type change struct {
	apply func(*transaction) error
	err   error
	done  chan struct{}
}

// update applies a change durably. Callers that arrive while the disk is busy
// share the next transaction and its syncs. Unlike bbolt's own Batch, this
// makes a lone caller wait for no timer.
func (s *Store) update(ctx context.Context, apply func(*transaction) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	own := &change{apply: apply, done: make(chan struct{})}
	s.queueMu.Lock()
	s.queue = append(s.queue, own)
	s.queueMu.Unlock()

	select {
	case <-own.done:
	case s.writer <- struct{}{}:
		defer func() { <-s.writer }()
		s.commitQueue()
	}
	return own.err
}

func (s *Store) commitQueue() {
	s.queueMu.Lock()
	changes := s.queue
	s.queue = nil
	s.queueMu.Unlock()

	// bbolt panics on a damaged page, and the others must not be left waiting.
	err := errors.New("the transaction was abandoned")
	defer func() {
		for _, c := range changes {
			if err != nil {
				c.err = fmt.Errorf("bolt: commit: %w", err)
			}
			close(c.done)
		}
	}()
	err = s.transact(changes)
}

func (s *Store) transact(changes []*change) error {
	boltTx, err := s.db.Begin(true)
	if err != nil {
		return err
	}
	defer boltTx.Rollback() //nolint:errcheck // It fails only after Commit.

	tx := &transaction{bucket: boltTx.Bucket(bucketName)}
	for _, c := range changes {
		c.err = c.apply(tx)
	}
	if tx.err != nil || !tx.changed {
		return tx.err
	}
	return boltTx.Commit()
}
