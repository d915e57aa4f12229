package purchase

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/memory"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// recordingTime is for storing an answer, through any failures of the store.
	recordingTime = 40 * time.Second
	maxStoreTries = 6
	// maxEarlierAnswers stay beside the latest answer to a purchase that is not delivered.
	maxEarlierAnswers = 3
)

var paidLimits = egress.Limits{Bytes: egress.LargestBody, Time: egress.LongestFetch, KeepStart: true}

// Job names a stored task from outside any request.
type Job struct {
	AccountID string `json:"accountId"`
	Delivery  string `json:"delivery"`
	ID        string `json:"id"`

	room *egress.Room
}

// Release frees the memory that this process set aside for the job.
func (j Job) Release() {
	if j.room != nil {
		j.room.Release()
	}
}

// Deliver makes a job's request and stores the answer. It takes up to four
// minutes, and does nothing for a job that has started before.
func (s *Service) Deliver(ctx context.Context, job Job) (err error) {
	ctx, work := memory.Begin(ctx, memory.Account(job.AccountID))
	defer work.End()
	if job.room == nil {
		if job.room, err = s.Egress.Reserve(ctx, paidLimits); err != nil {
			return err
		}
	}
	defer job.Release()
	record := store.At[delivery](keyOf(job.AccountID, job.Delivery))
	t, body, err := s.claim(ctx, job, record)
	if t == nil {
		return err
	}
	ended := record.Value.Latest
	t.keepLink = func(next link) { _ = s.keepLink(ctx, job, t, next) } // The download is worth more than its link.
	started := s.Now()
	o := t.run(ctx, job.room, body)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordingTime)
	defer cancel()
	ended.Until = s.Now().Add(briefTime)
	var kept *content
	switch {
	case o.err != nil:
		if t.Owed == "" {
			ended.PaymentID = t.Passes[o.answered].PaymentID
		}
		ended.State, ended.Code, ended.Problem = broken, fault.From(o.err).Code, string(hiderOf(t.Passes[o.answered].Token)([]byte(fault.From(o.err).Message)))
	case o.refused():
		ended.State = refused
		if t.Owed == "" && s.Now().Sub(started) > longestWait/2 {
			ended.Slow, ended.Until = true, s.Now().Add(slowRefusalTime)
		}
	default:
		ended.State, ended.PaymentID, ended.Until = answered, t.Passes[o.answered].PaymentID, s.Now().Add(paidShelf.keep)
		var answer func() io.Reader
		kept, answer = paidContentOf(o, t.Passes[o.answered].Token)
		ended.Redirected, ended.Doubtful = o.redirected, o.doubtful
		kept.ID, kept.AppID, kept.Until = ended.contentID(), t.AppID, ended.Until
		if kept.Blob, err = s.writeBlob(ctx, job.AccountID, answer(), kept.Until); err != nil {
			return err
		}
	}
	_ = s.Keys.Refresh(ctx) // A rotation may have begun meanwhile. The key in hand still seals.
	return persist(ctx, func() error { return s.finish(ctx, job, t, o, ended, kept) })
}

func (e exchange) contentID() string { return e.PaymentID + "." + e.ID }

// claim marks the job as running. It returns nil if the job is not this worker's to run.
func (s *Service) claim(ctx context.Context, job Job, record *store.Record[delivery]) (claimed *task, _ string, _ error) {
	var body strings.Builder
	err := store.Retry(ctx, func() (err error) {
		latest := &record.Value.Latest
		if err := store.Load(ctx, s.Store, record); err != nil || latest.ID != job.ID || latest.State != queued || !latest.underWay(s.Now()) {
			return err
		}
		var t task
		if err := s.open(record.Key, latest.Task, &t); err != nil {
			return err
		}
		links, err := s.linksIn(record)
		if err != nil {
			return err
		}
		if t.links = t.ownLinks(links); len(t.links) > 0 {
			t.turn = record.Value.Turn
		}
		body.Reset()
		if _, err := io.Copy(&body, s.readBlob(ctx, job.AccountID, t.Body)); err != nil {
			return err
		}
		latest.State, latest.Task, latest.Until = running, nil, s.Now().Add(runTime)
		if err = store.Save(ctx, s.Store, record.Put()); err == nil {
			claimed = &t
		}
		return err
	})
	return claimed, body.String(), err
}

// finish commits the outcome, the content, its count and what was learnt of the passes.
func (s *Service) finish(ctx context.Context, job Job, t *task, o outcome, ended exchange, kept *content) error {
	record, counted := store.At[delivery](keyOf(job.AccountID, job.Delivery)), paidShelf.at(job.AccountID)
	origin, head := originAt(job.AccountID, t.AppID, t.To), contentAt(job.AccountID, ended.contentID())
	if err := store.Load(ctx, s.Store, record, counted, origin, head); err != nil || head.Exists() {
		return err
	}
	var worked *pass
	if o.worked() {
		worked = &t.Passes[o.answered]
	}
	changes, err := s.updateOrigin(origin, t.To, o.usedUp, worked)
	if err != nil {
		return err
	}
	delete(counted.Value.Reserved, job.ID)
	if kept != nil {
		counted.Value.add(kept.countedBytes(), kept.Until)
		changes = append(changes, s.putContent(head, kept))
	}
	var replaced []*content
	if record.Value.Latest.ID == job.ID {
		if len(t.links) > 0 || t.Owed != "" {
			record.Value.Turn = o.turn
		}
		if record.Value.Latest = ended; kept != nil && t.Owed != "" {
			var deletes []store.Change
			if replaced, deletes, err = s.replaceOwed(ctx, job.AccountID, t, &record.Value, kept); err != nil {
				return err
			}
			changes = append(changes, deletes...)
		}
		changes = append(changes, record.Put())
	}
	for _, old := range replaced {
		counted.Value.add(-old.countedBytes(), old.Until)
	}
	if err := store.Save(ctx, s.Store, append(changes, counted.Put())...); err != nil {
		return err
	}
	for _, old := range replaced {
		s.deleteBlob(ctx, job.AccountID, old.Blob)
	}
	return nil
}

// replaceOwed adds an answer to the few that are kept for the task's passes, since what is
// owed is fetched even past the allowance.
func (s *Service) replaceOwed(ctx context.Context, accountID string, t *task, d *delivery, next *content) (replaced []*content, deletes []store.Change, _ error) {
	var earlier []*content
	heads := map[string]*store.Record[box]{}
	for _, id := range d.Kept {
		if !slices.ContainsFunc(t.Passes, func(p pass) bool { return strings.HasPrefix(id, p.PaymentID+".") }) {
			continue
		}
		heads[id] = contentAt(accountID, id)
		if old, err := s.loadContent(ctx, heads[id]); err == nil {
			earlier = append(earlier, old)
		} else if !errors.Is(err, errNoContent) {
			return nil, nil, err
		}
	}
	slices.SortStableFunc(earlier, func(a, b *content) int { return cmp.Compare(b.worth(), a.worth()) })
	var kept []string
	for _, old := range earlier {
		superseded := strings.HasPrefix(old.ID, d.Latest.PaymentID+".") && next.supersedes(old)
		if len(kept) < maxEarlierAnswers && !superseded {
			kept = append(kept, old.ID)
		} else {
			replaced, deletes = append(replaced, old), append(deletes, heads[old.ID].Delete())
		}
	}
	// Short text is dropped once it is collected.
	if d.Kept = kept; !next.fitsResult() {
		d.Kept = append(d.Kept, next.ID)
	}
	return replaced, deletes, nil
}

// persist repeats a write that may be repeated, since what it holds was paid for.
func persist(ctx context.Context, write func() error) (err error) {
	for tries := 1; ; tries++ {
		if err = store.Retry(ctx, write); err == nil || tries == maxStoreTries || errors.Is(err, store.ErrNewerFormat) {
			return err
		}
		select {
		case <-time.After(50 * time.Millisecond << tries):
		case <-ctx.Done():
			return err
		}
	}
}
