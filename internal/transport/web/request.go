package web

import (
	"context"
	"net/http"
	"net/url"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/memory"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// ownerRequestsPerMinute limits each cookie. Agents have separate limits, so they cannot
// lock the owner out.
const ownerRequestsPerMinute = 600

var (
	errSignedOut    = fault.New(fault.Unauthenticated, "You are signed out. Sign in, then repeat it.")
	errOtherAccount = fault.New(fault.Conflict, "You are now signed in to a different account than this page was opened with, so nothing was changed. Reload the page.")
)

// request is one HTTP request, its response, and the caller that its cookie names.
type request struct {
	site   *Site
	w      http.ResponseWriter
	r      *http.Request
	caller *access.Caller
}

// handler writes the response, or returns the error to show in its place.
type handler func(ctx context.Context, req *request) error

func (s *Site) serve(before func(*request, context.Context) error, h handler) http.Handler {
	return s.SameOrigin(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := &request{site: s, w: w, r: r, caller: access.Nobody()}
		err := before(req, r.Context())
		if err == nil {
			err = h(r.Context(), req)
		}
		if err != nil {
			req.fail(err)
		}
	}))
}

// authenticate sets the caller from the cookie, and counts the request against the
// cookie's rate limit. An invalid cookie is ignored. When the cookie's limit is used up,
// perhaps by a copy of it, the IP address's limit applies, so the owner can still sign in
// again.
func (req *request) authenticate(ctx context.Context) error {
	s := req.site
	if cookie, err := req.r.Cookie(s.SignIns.CookieName()); err == nil {
		caller, err := s.Auth.Cookie(ctx, cookie.Value)
		if err == nil {
			req.caller = caller
			err = s.Limiter.Take(ctx, "pages:"+caller.SignInID, 1, ratelimit.PerMinute(ownerRequestsPerMinute))
		}
		if err == nil {
			return edge.Admit(ctx, memory.Owner(caller.AccountID), 1)
		}
		if !fault.Is(err, fault.Unauthenticated) && !fault.Is(err, fault.RateLimited) {
			return err
		}
	}
	return req.limitByIP(ctx)
}

// limitByIP counts the request against its IP address's rate limit, and ignores cookies.
func (req *request) limitByIP(ctx context.Context) error {
	if err := req.site.Limiter.Take(ctx, "pages:"+edge.ClientIP(ctx), 1, ratelimit.PerMinute(req.site.RateLimitAnonymous)); err != nil {
		return err
	}
	return edge.Admit(ctx, edge.Stranger(ctx), 1)
}

func (req *request) signedIn() bool { return req.caller.Via == access.Cookie }

func (req *request) account() *account.Account { return &req.caller.Account.Value }

func ownerOnly(h handler) handler {
	return func(ctx context.Context, req *request) error {
		if !req.signedIn() && req.r.Method != http.MethodPost && !req.wantsJSON() {
			return req.redirect(signInPath(req.r.URL.RequestURI()))
		}
		if err := req.requireOwner(); err != nil {
			return err
		}
		return h(ctx, req)
	}
}

func (req *request) requireOwner() error {
	if !req.signedIn() {
		return errSignedOut
	}
	if err := req.parseForm(); err != nil {
		return err
	}
	if shownTo := req.field("account"); shownTo != "" && shownTo != req.caller.AccountID {
		return errOtherAccount
	}
	req.caller.Revision = req.field("revision")
	return req.caller.Authorize(access.Owner, account.User)
}

// parseForm refuses a body that it cannot read in full, since a field that went
// missing could be a limit.
func (req *request) parseForm() error {
	if err := req.r.ParseForm(); err != nil || req.r.ContentLength > 0 && len(req.r.PostForm) == 0 {
		return fault.New(fault.InvalidArgument, "The request's fields must be a valid URL-encoded form.").Because(err)
	}
	return nil
}

func (req *request) field(name string) string { return req.r.PostFormValue(name) }

func (req *request) query(name string) string { return req.r.URL.Query().Get(name) }

func (req *request) id() string { return req.r.PathValue("id") }

func (req *request) paging() store.Paging { return store.Paging{Cursor: req.query("cursor")}.Bounded() }

// pageAfter returns the path of the list's next page, or "" if it has none.
func (req *request) pageAfter(cursor string) page.Verbatim {
	if cursor == "" {
		return ""
	}
	query := req.r.URL.Query()
	query.Set("cursor", cursor)
	return page.Verbatim(req.r.URL.EscapedPath() + "?" + query.Encode())
}

func signInPath(next string) string { return "/sign-in?next=" + url.QueryEscape(next) }
