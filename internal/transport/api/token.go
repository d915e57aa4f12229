package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/signin"
)

const createAPIToken = "create_api_token" //nolint:gosec // An operation's name.

type tokenRequest struct {
	ExpiresIn string `json:"expiresIn,omitempty" doc:"Such as 30m or 1h, the default. 24h at most"`
}

func (r *Registry) tokenOperation() *Operation {
	return operation(Operation{
		ID: createAPIToken, Title: "Create an API token", Tag: "account",
		Description: "Create a token with the read and write scopes. Send a NIP-98 Authorization header, or the cookie of a fresh sign-in.",
		Class:       access.Owner, Route: "POST /api/jwt",
	}, func(ctx context.Context, caller *access.Caller, in tokenRequest) (signin.APIToken, error) {
		return r.SignIns.APIToken(ctx, caller.Actor, in.ExpiresIn)
	})
}

// withNostrAuth lets a script ask for a token with a signature in place of the cookie.
func (r *Registry) withNostrAuth(op *Operation, byCookie http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if scheme, _, _ := strings.Cut(request.Header.Get("Authorization"), " "); !strings.EqualFold(scheme, "Nostr") {
			byCookie.ServeHTTP(w, request)
			return
		}
		op.outcome(r.tokenByNostr(op, request)).write(w, op)
	}
}

func (r *Registry) tokenByNostr(op *Operation, request *http.Request) (any, error) {
	ctx := request.Context()
	if err := r.Throttle(ctx, access.Nobody(), 1); err != nil {
		return nil, err
	}
	// Only the body counts here: the signature covers no query.
	body, arguments, err := readBody(request)
	if err != nil {
		return nil, err
	}
	in, err := bind[tokenRequest](op.InputSchema(), arguments)
	if err != nil {
		return nil, err
	}
	token, err := r.SignIns.APITokenByNostr(ctx, request.Header.Get("Authorization"), body, in.ExpiresIn)
	if err != nil {
		return nil, err
	}
	return token, nil
}
