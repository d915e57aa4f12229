package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
	"github.com/satchel-mcp/satchel/internal/transport/oauth"
)

// Bearer authenticates a request by its token alone.
func (r *Registry) Bearer(request *http.Request) (*access.Caller, error) {
	return r.Auth.Bearer(request.Context(), access.BearerToken(request.Header.Get("Authorization")))
}

// authenticate finds a REST request's caller. A token wins over a cookie, so a
// request that shows one never gets the owner's powers.
func (r *Registry) authenticate(request *http.Request, op *Operation) (*access.Caller, error) {
	caller, err := r.Bearer(request)
	if !errors.Is(err, access.ErrNoCredential) {
		return caller, err
	}
	if cookie, absent := request.Cookie(r.SignIns.CookieName()); absent == nil {
		if r.sameOrigin().Check(request) != nil {
			return nil, fault.New(fault.Forbidden, "A page of another origin cannot act with the owner's cookie.")
		}
		caller, err = r.Auth.Cookie(request.Context(), cookie.Value)
	}
	if op.Class == access.Public && fault.Is(err, fault.Unauthenticated) {
		return access.Nobody(), nil
	}
	return caller, err
}

func (r *Registry) newOriginCheck() *http.CrossOriginProtection {
	protection := http.NewCrossOriginProtection()
	_ = protection.AddTrustedOrigin(r.Endpoint) // The endpoint is an origin. A proxy may send another Host.
	return protection
}

// Refuse answers a request whose credential did not hold, or could not be checked.
func (r *Registry) Refuse(w http.ResponseWriter, err error) {
	if fault.Is(err, fault.Unauthenticated) {
		w.Header().Set("WWW-Authenticate", oauth.Challenge(r.Endpoint, err))
	}
	edge.WriteError(w, err)
}

// Throttle charges the caller's allowance for cost requests. Each sign-in has its
// own, so that no looping agent, even with a copy of an old cookie, can keep the
// owner from revoking it.
func (r *Registry) Throttle(ctx context.Context, caller *access.Caller, cost int) error {
	switch caller.Via {
	case access.Anonymous:
		return r.Limiter.Take(ctx, "anonymous:"+edge.ClientIP(ctx), cost, ratelimit.PerMinute(r.RateLimitAnonymous))
	case access.Cookie:
		return r.Limiter.Take(ctx, "cookie:"+caller.SignInID, cost, ratelimit.PerMinute(max(r.RateLimit, leastOwnerRequests)))
	default:
		return r.Limiter.Take(ctx, "tokens:"+caller.AccountID, cost, ratelimit.PerMinute(r.RateLimit))
	}
}

// leastOwnerRequests keeps a tight limit on agents from binding their owner too.
const leastOwnerRequests = 300
