// Package price converts between sats and fiat currencies, in decimal arithmetic,
// at a price that several sources agree on. It calls no source until it is asked.
package price

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/bojanz/currency"
	"golang.org/x/sync/singleflight"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Service gives prices. Its methods take a currency from ParseCurrency, and the
// account whose allowance pays for asking the sources.
type Service struct {
	Store   store.Store
	Egress  Fetcher
	Limiter *ratelimit.Limiter
	Log     *slog.Logger
	Now     func() time.Time
	// Sources are empty for the sandbox's play price, at which a cent is 10 sats.
	Sources []Source

	// known has this process's copy of each currency's stored record.
	known sync.Map
	// loads are by account and currency, and rounds by currency.
	loads, rounds singleflight.Group
}

// Cached returns the current price if this process has it. It never waits, and
// calls nobody. There is none for an empty currency.
func (s *Service) Cached(code string) (Rate, bool) {
	switch {
	case code == "":
		return Rate{}, false
	case len(s.Sources) == 0:
		play, err := currency.NewAmountFromInt64(10_000_000, code)
		return Rate{play}, err == nil
	default:
		return agreed(s.inMemory(code).Quotes, s.Now())
	}
}

// Prefetch starts to get a price, if one is due, and returns a channel that is
// ready when that has ended. Nobody need wait for it. It does nothing for an empty currency.
func (s *Service) Prefetch(accountID, code string) <-chan singleflight.Result {
	if code == "" || len(s.Sources) == 0 || !s.inMemory(code).due(s.Now()) {
		done := make(chan singleflight.Result)
		close(done)
		return done
	}
	return s.loads.DoChan(accountID+code, func() (any, error) { return nil, s.refresh(accountID, code) })
}

// Rate returns the current price, or PRICE_UNAVAILABLE. It may wait a few seconds for the sources.
func (s *Service) Rate(ctx context.Context, accountID, code string) (Rate, error) {
	var cause error
	select {
	case done := <-s.Prefetch(accountID, code):
		cause = done.Err
	case <-ctx.Done():
		cause = ctx.Err()
	}
	if rate, ok := s.Cached(code); ok {
		return rate, nil
	}
	known, why := s.inMemory(code), "Two price sources must agree on it, and just now they do not, or do not answer."
	switch {
	case fault.Is(cause, fault.RateLimited):
		why = "This account has asked for too many currencies in the last minute."
	case known.NotListed:
		why = "Two price sources must list that currency, and they do not."
	}
	return Rate{}, fault.New(fault.PriceUnavailable, "There is no bitcoin price in %s. %s Do not guess a rate: try later, or ask the user for an amount in sats.", code, why).
		After(max(known.AskAt.Sub(s.Now()), time.Second)).Because(cause)
}

// Sats converts money at the current price, to the nearest sat.
func (s *Service) Sats(ctx context.Context, accountID string, m Money) (int64, error) {
	rate, err := s.Rate(ctx, accountID, m.Currency)
	if err != nil {
		return 0, err
	}
	return rate.sats(m)
}

// briefWait is how long a result waits for a price that only adds to it.
const briefWait = time.Second

// Soon starts to get a price beside other work. The function that it returns
// gives that price, and waits for it until briefWait after the start at most.
func (s *Service) Soon(ctx context.Context, accountID, code string) func() (Rate, bool) {
	until, fetched := time.Now().Add(briefWait), s.Prefetch(accountID, code)
	return func() (Rate, bool) {
		if rate, ok := s.Cached(code); ok {
			return rate, true
		}
		select {
		case <-fetched:
		case <-time.After(time.Until(until)):
		case <-ctx.Done():
		}
		return s.Cached(code)
	}
}
