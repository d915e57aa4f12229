package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/memory"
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

// Throttle charges the caller's allowance for cost requests, and finds them room
// in memory. Each sign-in has its own allowance, and an owner's share of memory
// is apart from their agents', so that no looping agent keeps them from revoking it.
func (r *Registry) Throttle(ctx context.Context, caller *access.Caller, cost int) error {
	key, perMinute, holder := "tokens:"+caller.AccountID, r.RateLimit, memory.Account(caller.AccountID)
	switch caller.Via {
	case access.Anonymous:
		key, perMinute, holder = "anonymous:"+edge.ClientIP(ctx), r.RateLimitAnonymous, edge.Stranger(ctx)
	case access.Cookie:
		key, perMinute, holder = "cookie:"+caller.SignInID, max(r.RateLimit, leastOwnerRequests), memory.Owner(caller.AccountID)
	default:
	}
	if err := r.Limiter.Take(ctx, key, cost, ratelimit.PerMinute(perMinute)); err != nil {
		return err
	}
	return edge.Admit(ctx, holder, cost)
}

// leastOwnerRequests keeps a tight limit on agents from binding their owner too.
const leastOwnerRequests = 300
