package web

import (
	"context"
	"net/http"
	"net/url"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// ownerRequestsPerMinute is for each sign-in, apart from every allowance that an agent can use up.
const ownerRequestsPerMinute = 600

var (
	errSignedOut    = fault.New(fault.Unauthenticated, "You are signed out. Sign in, then repeat it.")
	errOtherAccount = fault.New(fault.Conflict, "You are now signed in to a different account than this page was opened with, so nothing was changed. Reload the page.")
)

// visit is one request, and who made it.
type visit struct {
	site   *Site
	w      http.ResponseWriter
	r      *http.Request
	caller *access.Caller
}

// handler answers a visit, or returns the error to show in its place.
type handler func(ctx context.Context, v *visit) error

func (s *Site) serve(admit func(*visit, context.Context) error, h handler) http.Handler {
	return s.SameOrigin(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{site: s, w: w, r: r, caller: access.Nobody()}
		err := admit(v, r.Context())
		if err == nil {
			err = h(r.Context(), v)
		}
		if err != nil {
			v.fail(err)
		}
	}))
}

// admit reads the cookie and charges the allowance. A cookie that no longer
// holds is as good as none. One whose allowance is spent, perhaps by a copy of
// it, draws on its address's, so that its owner can still reach the sign-in.
func (v *visit) admit(ctx context.Context) error {
	s := v.site
	if cookie, err := v.r.Cookie(s.SignIns.CookieName()); err == nil {
		caller, err := s.Auth.Cookie(ctx, cookie.Value)
		if err == nil {
			v.caller = caller
			err = s.Limiter.Take(ctx, "pages:"+caller.SignInID, 1, ratelimit.PerMinute(ownerRequestsPerMinute))
		}
		if !fault.Is(err, fault.Unauthenticated) && !fault.Is(err, fault.RateLimited) {
			return err
		}
	}
	return v.admitStranger(ctx)
}

// admitStranger charges the address and heeds no cookie.
func (v *visit) admitStranger(ctx context.Context) error {
	return v.site.Limiter.Take(ctx, "pages:"+edge.ClientIP(ctx), 1, ratelimit.PerMinute(v.site.RateLimitAnonymous))
}

func (v *visit) signedIn() bool { return v.caller.Via == access.Cookie }

func (v *visit) account() *account.Account { return &v.caller.Account.Value }

func ownerOnly(h handler) handler {
	return func(ctx context.Context, v *visit) error {
		if !v.signedIn() && v.r.Method != http.MethodPost && !v.wantsJSON() {
			return v.redirect(signInPath(v.r.URL.RequestURI()))
		}
		if err := v.requireOwner(); err != nil {
			return err
		}
		return h(ctx, v)
	}
}

func (v *visit) requireOwner() error {
	if !v.signedIn() {
		return errSignedOut
	}
	if err := v.parseForm(); err != nil {
		return err
	}
	if shownTo := v.field("account"); shownTo != "" && shownTo != v.caller.AccountID {
		return errOtherAccount
	}
	return v.caller.Authorize(access.Owner, account.User)
}

// parseForm refuses a body that it cannot read in full, since a field that went
// missing could be a limit.
func (v *visit) parseForm() error {
	if err := v.r.ParseForm(); err != nil || v.r.ContentLength > 0 && len(v.r.PostForm) == 0 {
		return fault.New(fault.InvalidArgument, "The request's fields must be a valid URL-encoded form.").Because(err)
	}
	return nil
}

func (v *visit) field(name string) string { return v.r.PostFormValue(name) }

func (v *visit) query(name string) string { return v.r.URL.Query().Get(name) }

func (v *visit) id() string { return v.r.PathValue("id") }

func (v *visit) paging() store.Paging { return store.Paging{Cursor: v.query("cursor")}.Bounded() }

// pageAfter returns the path of the list's next page, or "" if it has none.
func (v *visit) pageAfter(cursor string) page.Verbatim {
	if cursor == "" {
		return ""
	}
	query := v.r.URL.Query()
	query.Set("cursor", cursor)
	return page.Verbatim(v.r.URL.EscapedPath() + "?" + query.Encode())
}

func signInPath(next string) string { return "/sign-in?next=" + url.QueryEscape(next) }
