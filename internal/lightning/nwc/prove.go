package nwc

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// A payment is written only to a socket through which the wallet has answered
// within responsiveFor, and whose relay has answered within provenFor.
const (
	responsiveFor = time.Minute
	provenFor     = 2 * time.Second
)

// responsiveSocket returns the socket through which the wallet has lately answered, or nil.
func (l *link) responsiveSocket() *socket {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.answeredOn.usableLocked() && l.pool.now().Sub(l.answeredAt).Abs() < responsiveFor {
		return l.answeredOn
	}
	return nil
}

func (l *link) justHeard(s *socket) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.usableLocked() && l.pool.now().Sub(s.heardAt).Abs() < provenFor
}

// provenSocket returns a socket that may carry a payment. Payments that wait
// together share one proof, or its failure.
func (l *link) provenSocket(ctx context.Context) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(l.pool.ReadTimeout, DefaultReadTimeout))
	defer cancel()
	before := l.failedProof.Load()
	select {
	case l.proving <- struct{}{}:
		defer func() { <-l.proving }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if failed := l.failedProof.Load(); failed != before {
		return nil, *failed
	}
	s, err := l.prove(ctx)
	if err != nil && ctx.Err() == nil {
		l.failedProof.Store(&err)
	}
	return s, err
}

func (l *link) prove(ctx context.Context) (*socket, error) {
	l.redial()
	if s := l.responsiveSocket(); s != nil && (l.justHeard(s) || s.alive()) {
		return s, nil
	}
	// The first read may go through a relay that then refuses the subscription.
	for range 2 {
		if _, err := l.wallet().exchange(ctx, cmp.Or(l.dialect.Probe, MethodGetBalance), struct{}{}); err != nil {
			return nil, err
		}
		if s := l.responsiveSocket(); s != nil {
			return s, nil
		}
	}
	return nil, errors.New("nwc: the socket closed after the wallet answered")
}

// Reach keeps the proof fresh with pings, until a payment has used it.
func (l *link) Reach(ctx context.Context) {
	payments := l.payments.Load()
	l.acquire()
	go func() {
		defer l.release()
		s, err := l.provenSocket(ctx)
		for alive := err == nil; alive; alive = l.payments.Load() == payments && s.alive() {
			select {
			case <-time.After(provenFor / 2):
			case <-ctx.Done():
				return
			}
		}
	}()
}
