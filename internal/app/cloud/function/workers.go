package function

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// jobTime is the longest job: a paid request that waits for room, and then for its answer.
	jobTime = 400 * time.Second
	// A worker looks for jobs well within the second for which a call outlasts its hand-off.
	pollEvery = 250 * time.Millisecond
	// A worker that has not renewed its lease by its end is taken for dead.
	leaseTime  = 15 * time.Second
	renewEvery = 5 * time.Second
	// joinTime bounds an invocation's tries to become a worker or leave its job.
	joinTime = 10 * time.Second
	// maxJobs bounds those that one worker runs, and those that wait.
	maxJobs = 250
)

var errTooManyJobs = errors.New("too much background work is waiting, so this was left to the schedule")

// roster is the invocations that take jobs, and the jobs that wait for them. One
// record holds both, so no job is left with a worker that is just leaving.
type roster struct {
	Leases map[string]time.Time `json:"leases,omitempty"`
	Jobs   []reconcileEvent     `json:"jobs,omitempty"`
}

// workers keeps hand-offs from taking all of an account's Lambda concurrency,
// which a new account cannot reserve. Up to limit invocations take jobs, many at
// once. Any other leaves its job for them, and ends.
type workers struct {
	store store.Store
	log   *slog.Logger
	limit int
	run   func(context.Context, reconcileEvent) error
	// idle is false while work that a job began goes on.
	idle func() bool
}

// worker is one invocation among the workers.
type worker struct {
	workers
	id      string
	jobs    sync.WaitGroup
	running atomic.Int64
}

// take has a job done, here or by another invocation. ctx must have a deadline.
func (ws workers) take(ctx context.Context, job reconcileEvent) error {
	w := &worker{workers: ws, id: rand.Text()}
	if joined, err := w.join(ctx, job); !joined {
		return err
	}
	w.start(ctx, job)
	defer w.jobs.Wait()
	deadline, _ := ctx.Deadline()
	for ctx.Err() == nil {
		time.Sleep(pollEvery)
		left, err := w.poll(ctx, time.Until(deadline) < jobTime)
		if left {
			break
		}
		if err != nil && !errors.Is(err, store.ErrConflict) && w.running.Load() == 0 {
			return err // Its lease runs out, and the next worker finds any jobs.
		}
	}
	return nil
}

// join takes a lease if one is free, and otherwise leaves the job for those who have one.
func (w *worker) join(ctx context.Context, job reconcileEvent) (joined bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, joinTime)
	defer cancel()
	try := func() error {
		record, err := w.load(ctx)
		if err != nil {
			return err
		}
		r := &record.Value
		_, leased := r.Leases[w.id] // By a commit whose answer was lost.
		switch joined = leased || len(r.Leases) < w.limit; {
		case joined:
			r.Leases[w.id] = time.Now().Add(leaseTime)
		case len(r.Jobs) >= maxJobs:
			return errTooManyJobs
		default:
			r.Jobs = append(r.Jobs, job)
		}
		return store.Save(ctx, w.store, record.Put())
	}
	for {
		if err = store.Retry(ctx, try); err == nil || errors.Is(err, errTooManyJobs) || ctx.Err() != nil {
			return joined && err == nil, err
		}
		time.Sleep(pollEvery)
	}
}

// poll starts the waiting jobs, and renews the lease or gives it up. A worker
// that is closing has no time for a further job.
func (w *worker) poll(ctx context.Context, closing bool) (left bool, _ error) {
	record, err := w.load(ctx)
	if err != nil {
		return false, err
	}
	r := &record.Value
	until, leased := r.Leases[w.id]
	running := int(w.running.Load())
	taken := r.Jobs[:min(len(r.Jobs), max(maxJobs-running, 0))]
	left = closing || len(taken) == 0 && running == 0 && w.idle() || !leased && len(r.Leases) >= w.limit
	switch {
	case left:
		delete(r.Leases, w.id)
	case len(taken) > 0 || time.Until(until) < leaseTime-renewEvery:
		r.Leases[w.id] = time.Now().Add(leaseTime)
	default:
		return false, nil
	}
	r.Jobs = r.Jobs[len(taken):]
	change := record.Put()
	if len(r.Leases)+len(r.Jobs) == 0 {
		change = record.Delete()
	}
	// A commit that failed otherwise may have been applied. A job may be repeated, but not lost.
	if err = store.Save(ctx, w.store, change); !errors.Is(err, store.ErrConflict) {
		for _, job := range taken {
			w.start(ctx, job)
		}
	}
	return left && err == nil, err
}

func (w *worker) load(ctx context.Context) (*store.Record[roster], error) {
	record := store.At[roster](store.Key{Partition: "background", Sort: "workers"})
	err := store.Load(ctx, w.store, record)
	if record.Value.Leases == nil {
		record.Value.Leases = map[string]time.Time{}
	}
	maps.DeleteFunc(record.Value.Leases, func(_ string, until time.Time) bool { return time.Until(until) < 0 })
	return record, err
}

func (w *worker) start(ctx context.Context, job reconcileEvent) {
	w.running.Add(1)
	w.jobs.Go(func() {
		defer w.running.Add(-1)
		ctx, cancel := context.WithTimeout(ctx, jobTime)
		defer cancel()
		if err := w.run(ctx, job); err != nil {
			w.log.ErrorContext(ctx, "background work failed", "error", err)
		}
	})
}
