package web

import (
	"context"
	"errors"
	"html/template"
	"net/http"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/oauth"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var (
	consentPage       = newPage("consent", "terms", "wallet-fields")
	cannotConnectPage = newPage("cannot-connect")

	errTermsChanged = fault.New(fault.Conflict, "This app was changed after you opened this page, so nothing was approved. The form now shows its present terms. Check them again.")
)

func (s *Site) showConsent(ctx context.Context, req *request) error {
	oauthRequest, err := s.Authorizer.Parse(ctx, req.r.URL.Query())
	if err != nil {
		return s.refuseRequest(ctx, req, err)
	}
	if !req.signedIn() {
		return s.signInToConsent(req, oauthRequest, nil)
	}
	if err := req.requireOwner(); err != nil {
		return err
	}
	return s.renderConsent(ctx, req, oauthRequest, nil, nil)
}

func (s *Site) answerConsent(ctx context.Context, req *request) error {
	if err := req.parseForm(); err != nil {
		return err
	}
	oauthRequest, err := s.Authorizer.Parse(ctx, req.r.PostForm)
	if err != nil {
		return s.refuseRequest(ctx, req, err)
	}
	f := req.form()
	if f.Get("decision") == "deny" {
		if err := req.beforeLeaving(ctx, oauthRequest.Destination()); err != nil {
			return err
		}
		return req.redirect(oauthRequest.Denied())
	}
	if !req.signedIn() {
		return s.signInToConsent(req, oauthRequest, f)
	}
	if err := req.requireOwner(); errors.Is(err, errOtherAccount) {
		return s.renderConsent(ctx, req, oauthRequest, nil, fault.New(fault.Conflict, "You are now signed in to a different account. Check the request again."))
	} else if err != nil {
		return err
	}

	switch f.Get("decision") {
	case "approve":
		code, err := s.approveConsent(ctx, req, oauthRequest, f)
		if err != nil {
			return s.renderConsent(ctx, req, oauthRequest, f, err)
		}
		if err := req.signOutIfExposed(oauthRequest.Destination()); err != nil {
			return err
		}
		return req.redirect(oauthRequest.Approved(code))
	case "review":
		// The owner comes back from a sign-in or from adding a first wallet.
		if !f.Has("wallet") {
			f.Set("wallet", req.account().DefaultWalletID)
		}
		return s.renderConsent(ctx, req, oauthRequest, f, nil)
	default:
		return s.renderConsent(ctx, req, oauthRequest, f, fault.New(fault.InvalidArgument, "Choose Approve or Deny."))
	}
}

func (s *Site) approveConsent(ctx context.Context, req *request, oauthRequest *oauth.Request, f *form) (code string, err error) {
	consent := connection.Consent{Replace: f.Values["replace"], UseRole: f.Get("use_role") != "", Exact: f.hasEveryPolicy()}
	if consent.Exact {
		earlier, err := s.Connections.Earlier(ctx, req.caller.AccountID, oauthRequest.Request)
		if err != nil {
			return "", err
		}
		consent.Terms = earlier.Present(s.Now()).Terms
	}
	if f.readTerms(&consent.Terms, s.Now()); f.err != nil {
		return "", f.err
	}
	return s.Connections.Approve(ctx, req.caller.Actor, oauthRequest.Request, consent)
}

type consentView struct {
	Request *oauth.Request
	Terms   termsView
	Earlier connection.Earlier
	// Present is what the form started from.
	Present    connection.Consent
	User       account.Profile
	SwitchPath page.Verbatim
	Sandbox    bool
	// SignsOut is set when either answer ends the sign-in.
	SignsOut bool
	Problem  string
	// Stale is set when the problem is that the sign-in is too old.
	Stale bool
}

// renderConsent shows the form as it was filled in, or as it starts if f is nil.
func (s *Site) renderConsent(ctx context.Context, req *request, oauthRequest *oauth.Request, f *form, formErr error) error {
	earlier, err := s.Connections.Earlier(ctx, req.caller.AccountID, oauthRequest.Request)
	if err != nil {
		return err
	}
	present := earlier.Present(s.Now())
	if f != nil && len(earlier) > 0 && req.caller.CheckRevision(present, nil) != nil {
		f, formErr = nil, errTermsChanged
	}
	if f == nil {
		f = req.startingConsent(oauthRequest, present)
	}
	view := consentView{
		Request: oauthRequest, Earlier: earlier, User: req.account().Profile(), SwitchPath: page.Verbatim(signInPath(oauthRequest.Path())), Sandbox: s.Sandbox,
		SignsOut: oauthRequest.Destination().SharesCookiesWith(s.Endpoint),
		Present:  present, Terms: req.termsView(f, present.ExpiresAt),
	}
	view.Terms.AsksToSpend = slices.Contains(oauthRequest.Scopes, connection.Spend)
	status := http.StatusOK
	if formErr != nil {
		problem := s.Problem(req.r, formErr)
		status, view.Problem, view.Stale = problem.Code.HTTPStatus(), problem.Message, errors.Is(formErr, account.ErrStaleSignIn)
	}
	return req.render(consentPage, page.View{Title: "Connect an app", Status: status, Narrow: true, RedirectsOffSite: true, Data: view})
}

// startingConsent fills the form with the app's present terms. A new app gets what it asked
// for, less spend, on the default wallet.
func (req *request) startingConsent(oauthRequest *oauth.Request, present connection.Consent) *form {
	if len(present.Replace) == 0 {
		present.Scopes = slices.DeleteFunc(slices.Clone(oauthRequest.Scopes), func(scope connection.Scope) bool { return scope == connection.Spend })
		present.WalletIDs = []string{req.account().DefaultWalletID}
	}
	f := termsForm(present.Terms)
	f.Values["replace"] = present.Replace
	if present.UseRole {
		f.Set("use_role", "on")
	}
	return f
}

// signInToConsent shows the sign-in page. A consent form that was already filled in is
// kept in hidden fields, and posted again afterwards.
func (s *Site) signInToConsent(req *request, oauthRequest *oauth.Request, filledIn *form) error {
	methods, err := req.visitorSignInMethods()
	if err != nil {
		return err
	}
	methods.Next = page.Verbatim(oauthRequest.Path())
	view, status := signInView{Methods: methods, Request: oauthRequest}, http.StatusOK
	if filledIn != nil {
		filledIn.Del("decision")
		status, view.ConsentForm = http.StatusUnauthorized, filledIn.Values
	}
	return req.render(signInPage, page.View{Title: "Sign in", Status: status, Narrow: true, RedirectsOffSite: true, Data: view})
}

type cannotConnectView struct {
	Message string
	// ReturnURL and Host are set when the error can be sent back to the app.
	ReturnURL template.URL
	Host      string
}

// refuseRequest answers an authorization request that failed to parse.
func (s *Site) refuseRequest(ctx context.Context, req *request, err error) error {
	var view cannotConnectView
	if refusal, ok := errors.AsType[*oauth.Refusal](err); ok {
		if err := req.beforeLeaving(ctx, refusal.To); err != nil {
			return err
		}
		// Anyone can register any site, or a scheme that opens one, so those
		// get a link and not a redirect (RFC 9700, section 4.11.2).
		if refusal.To.Kind == client.Loopback {
			return req.redirect(refusal.RedirectURL)
		}
		view.ReturnURL, view.Host = template.URL(refusal.RedirectURL), refusal.To.Host //nolint:gosec // An app's scheme is allowed. No client has one that runs code.
		err = fault.New(fault.InvalidArgument, "%s", refusal.Message)
	}
	problem := s.Problem(req.r, err)
	view.Message = problem.Message
	return req.render(cannotConnectPage, page.View{Title: "This app cannot be connected", Status: problem.Code.HTTPStatus(), Narrow: true, Data: view})
}

// beforeLeaving must be called before any redirect or link to an app. An approval
// ends the cookie's freshness in its own commit, and needs only signOutIfExposed.
func (req *request) beforeLeaving(ctx context.Context, to client.Destination) error {
	if req.signedIn() {
		if err := req.site.SignIns.EndFreshness(ctx, req.caller.Actor); err != nil {
			return err
		}
	}
	return req.signOutIfExposed(to)
}

// signOutIfExposed ends a cookie that the browser could carry to the app. No new
// one is set in its place, since the browser would carry that too.
func (req *request) signOutIfExposed(to client.Destination) error {
	if !to.SharesCookiesWith(req.site.Endpoint) {
		return nil
	}
	if err := req.site.SignIns.SignOutRequest(req.r); err != nil {
		return err
	}
	http.SetCookie(req.w, req.site.SignIns.ClearedCookie())
	return nil
}
