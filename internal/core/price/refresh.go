package price

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// How long the sources are left alone after they agreed, after they did not,
	// and after too few of them listed the currency.
	restAfterPrice, restAfterFailure, restAfterNotListed = time.Minute, 20 * time.Second, 15 * time.Minute

	// roundTime bounds a round, in which every source is asked once.
	roundTime = 3 * time.Second
	// stragglerTime is how long the other sources have once two agree.
	stragglerTime = 250 * time.Millisecond
	storeTime     = 2 * time.Second
	// roundsPerMinute is how many rounds one account can cause.
	roundsPerMinute = 10
)

// prices is what the sources last said of one currency. All processes share it.
type prices struct {
	Quotes []quote `json:"quotes,omitempty"`
	// AskAt is when the sources may be asked again.
	AskAt     time.Time `json:"askAt"`
	NotListed bool      `json:"notListed,omitempty"`
}

func (p prices) due(now time.Time) bool { return !now.Before(p.AskAt) }

// DropAfter lets the store forget prices that are of no more use.
func (p *prices) DropAfter() time.Time { return p.AskAt.Add(MaxAge) }

func (s *Service) inMemory(code string) prices {
	value, _ := s.known.Load(code)
	known, _ := value.(prices)
	return known
}

// errSuspended means that the process stood still during the work, as a Lambda
// does between requests. A timeout then says nothing about the other side.
var errSuspended = errors.New("the process was suspended")

// refresh brings this process's prices up to date: from the store, or else from
// the sources. It belongs to no request, so one that ends does not end it.
func (s *Service) refresh(accountID, code string) error {
	err := s.loadOrAsk(accountID, code)
	if errors.Is(err, errSuspended) {
		err = s.loadOrAsk(accountID, code)
	}
	return err
}

func (s *Service) loadOrAsk(accountID, code string) error {
	ctx, cancel := context.WithTimeout(context.Background(), storeTime)
	defer cancel()
	record := store.At[prices](store.Key{Partition: "prices", Sort: code})
	err := store.Load(ctx, s.Store, record)
	if err == nil && !record.Value.due(s.Now()) {
		s.known.Store(code, record.Value)
		return nil
	}
	if err == nil {
		err = s.Limiter.Take(ctx, "prices#"+accountID, 1, ratelimit.PerMinute(roundsPerMinute))
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.Join(err, errSuspended)
	} else if err != nil {
		return err
	}
	_, err, _ = s.rounds.Do(code, func() (any, error) { return nil, s.askAndStore(code, record) })
	return err
}

func (s *Service) askAndStore(code string, record *store.Record[prices]) error {
	askedAt := s.Now().UTC()
	if !s.inMemory(code).due(askedAt) {
		return nil // Another account's round has just ended.
	}
	quotes, notListed := s.askAll(code, askedAt)
	next := prices{Quotes: quotes, AskAt: askedAt.Add(restAfterPrice)}
	if _, ok := agreed(quotes, s.Now()); !ok {
		if s.Now().Sub(askedAt) > roundTime+time.Second {
			return errSuspended
		}
		next.AskAt = askedAt.Add(restAfterFailure)
		if next.NotListed = notListed > 0 && len(s.Sources)-notListed < 2; next.NotListed {
			next.AskAt = askedAt.Add(restAfterNotListed)
		}
		// What a silent source said before holds until it is too old.
		for _, old := range record.Value.Quotes {
			if !slices.ContainsFunc(quotes, func(q quote) bool { return q.Source == old.Source }) {
				next.Quotes = append(next.Quotes, old)
			}
		}
		s.Log.Warn("price sources gave no agreed price", "currency", code, "answered", len(quotes), "notListed", notListed)
	}
	s.known.Store(code, next)

	ctx, cancel := context.WithTimeout(context.Background(), storeTime)
	defer cancel()
	record.Value = next
	// After a conflict, another process has stored a round of its own.
	if err := store.Save(ctx, s.Store, record.Put()); err != nil && !errors.Is(err, store.ErrConflict) {
		s.Log.Warn("prices were not stored", "currency", code, "error", err)
	}
	return nil
}

// askAll asks the sources side by side.
func (s *Service) askAll(code string, askedAt time.Time) (quotes []quote, notListed int) {
	ctx, cancel := context.WithTimeout(context.Background(), roundTime)
	defer cancel()
	type answer struct {
		quote quote
		err   error
	}
	answers := make(chan answer)
	for _, source := range s.Sources {
		go func() {
			q, err := source.ask(ctx, s.Egress, code, askedAt)
			if err != nil {
				s.Log.Debug("price source gave no price", "source", source.Name, "currency", code, "error", err)
			}
			answers <- answer{q, err}
		}()
	}
	for range s.Sources {
		switch got := <-answers; {
		case got.err == nil:
			quotes = append(quotes, got.quote)
			if _, ok := agreed(quotes, askedAt); ok {
				time.AfterFunc(stragglerTime, cancel)
			}
		case errors.Is(got.err, errNotListed):
			notListed++
		}
	}
	return quotes, notListed
}
