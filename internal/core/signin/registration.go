package signin

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
)

// RegistrationClosed reports whether a new account needs an invitation.
func (s *Service) RegistrationClosed(ctx context.Context) (bool, error) {
	return s.Registration.ClosedNow(ctx, s.Store)
}

// admitUninvited returns notInvited while registration is closed, and otherwise
// counts a new account against the day's allowance.
func (s *Service) admitUninvited(ctx context.Context, in verifiedSignIn, notInvited error) error {
	switch closed, err := s.RegistrationClosed(ctx); {
	case err != nil:
		return err
	case closed:
		return notInvited
	case in.checkOnly:
		return nil
	}
	err := s.Limiter.Take(ctx, "new-accounts", 1, ratelimit.PerDay(s.NewAccountsPerDay))
	if fault.Is(err, fault.RateLimited) {
		return fault.New(fault.RateLimited, "This instance takes no more new accounts today. Try again tomorrow, or ask its administrator for an invitation.").After(fault.From(err).RetryAfter)
	}
	return err
}
