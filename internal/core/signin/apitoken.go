package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	defaultAPITokenLifetime = "1h"
	maxAPITokenLifetime     = 24 * time.Hour
	apiTokenIssued          = "account.api_token_issued" //nolint:gosec // A kind of activity entry.
)

// APIToken lets a script read and write as its owner. It never spends.
type APIToken struct {
	Token     string `json:"token"`
	ExpiresIn string `json:"expiresIn"`
	Type      string `json:"type"`
}

// APITokenByNostr issues a token for the NIP-98 header of a POST to APITokenPath. Like a
// sign-in, it creates the account if the key is new.
func (s *Service) APITokenByNostr(ctx context.Context, authorization string, body []byte, expiresIn string) (APIToken, error) {
	event, err := s.verifyHeader(authorization, APITokenPath, body)
	if err != nil {
		return APIToken{}, err
	}
	return s.issueAPIToken(ctx, expiresIn, func(action string) (*account.Account, error) {
		return s.commitSignIn(ctx, apiTokenIssued, action, func() (verifiedSignIn, error) { return s.prepareByEvent(ctx, event, "") })
	})
}

// APIToken issues a token to an owner who is signed in.
func (s *Service) APIToken(ctx context.Context, actor account.Actor, expiresIn string) (APIToken, error) {
	if err := actor.RequireFresh(); err != nil {
		return APIToken{}, err
	}
	return s.issueAPIToken(ctx, expiresIn, func(action string) (*account.Account, error) {
		acct, err := account.Load(ctx, s.Store, actor.AccountID)
		if err != nil {
			return nil, err
		}
		if acct.Value.Generation != actor.Generation { // Signed out everywhere during this request.
			return nil, account.ErrStaleSignIn
		}
		return &acct.Value, store.Save(ctx, s.Store, actor.Audit(s.Now(), actor.AccountID, apiTokenIssued, action)...)
	})
}

func (s *Service) issueAPIToken(ctx context.Context, expiresIn string, record func(action string) (*account.Account, error)) (APIToken, error) {
	expiresIn = cmp.Or(strings.ToLower(strings.TrimSpace(expiresIn)), defaultAPITokenLifetime)
	lifetime, err := time.ParseDuration(expiresIn)
	if expiresIn == "1d" {
		lifetime, err = maxAPITokenLifetime, nil
	}
	if err != nil || lifetime < time.Second || lifetime > maxAPITokenLifetime {
		return APIToken{}, fault.New(fault.InvalidArgument, `expiresIn must be a time from 1s to 24h, such as "30m" or "1h".`)
	}
	acct, err := record("made an API token that lasts " + inWords(lifetime))
	if err != nil {
		return APIToken{}, err
	}
	signed, err := s.signJWT(ctx, token.APIToken, acct, rand.Text(), lifetime)
	return APIToken{Token: signed, ExpiresIn: expiresIn, Type: "Bearer"}, err
}

// inWords writes a time in the largest unit that gives a whole number.
func inWords(d time.Duration) string {
	unit, name := time.Second, "second"
	if d%time.Hour == 0 {
		unit, name = time.Hour, "hour"
	} else if d%time.Minute == 0 {
		unit, name = time.Minute, "minute"
	}
	if d/unit > 1 {
		name += "s"
	}
	return fmt.Sprintf("%d %s", d/unit, name)
}
