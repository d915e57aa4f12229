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
)

func (s *Site) showConsent(ctx context.Context, v *visit) error {
	request, err := s.Authorizer.Parse(ctx, v.r.URL.Query())
	if err != nil {
		return s.refuseRequest(ctx, v, err)
	}
	if !v.signedIn() {
		return s.signInToConsent(v, request, nil)
	}
	if err := v.requireOwner(); err != nil {
		return err
	}
	return s.renderConsent(ctx, v, request, nil, nil)
}

func (s *Site) answerConsent(ctx context.Context, v *visit) error {
	if err := v.parseForm(); err != nil {
		return err
	}
	request, err := s.Authorizer.Parse(ctx, v.r.PostForm)
	if err != nil {
		return s.refuseRequest(ctx, v, err)
	}
	f := v.form()
	if f.Get("decision") == "deny" {
		if err := v.endFreshness(ctx); err != nil {
			return err
		}
		return v.redirect(request.Denied())
	}
	if !v.signedIn() {
		return s.signInToConsent(v, request, f)
	}
	if err := v.requireOwner(); errors.Is(err, errOtherAccount) {
		return s.renderConsent(ctx, v, request, nil, fault.New(fault.Conflict, "You are now signed in to a different account. Check the request again."))
	} else if err != nil {
		return err
	}

	switch f.Get("decision") {
	case "approve":
		code, err := s.approveConsent(ctx, v, request, f)
		if err != nil {
			return s.renderConsent(ctx, v, request, f, err)
		}
		return v.redirect(request.Approved(code))
	case "review":
		// The owner comes back from a sign-in or from adding a first wallet.
		if !f.Has("wallet") {
			f.Set("wallet", v.account().DefaultWalletID)
		}
		return s.renderConsent(ctx, v, request, f, nil)
	default:
		return s.renderConsent(ctx, v, request, f, fault.New(fault.InvalidArgument, "Choose Approve or Deny."))
	}
}

func (s *Site) approveConsent(ctx context.Context, v *visit, request *oauth.Request, f *form) (code string, err error) {
	consent := connection.Consent{Replace: f.Values["replace"], UseRole: f.Get("use_role") != ""}
	if f.readTerms(&consent.Terms); f.err != nil {
		return "", f.err
	}
	return s.Connections.Approve(ctx, v.caller.Actor, request.Request, consent)
}

// renderConsent shows the form as it was filled in, or as it starts if f is nil.
func (s *Site) renderConsent(ctx context.Context, v *visit, request *oauth.Request, f *form, mistake error) error {
	earlier, err := s.Connections.Earlier(ctx, v.caller.AccountID, request.Request)
	if err != nil {
		return err
	}
	if f == nil {
		f = termsForm(connection.Terms{
			Scopes:    slices.DeleteFunc(slices.Clone(request.Scopes), func(scope connection.Scope) bool { return scope == connection.Spend }),
			WalletIDs: []string{v.account().DefaultWalletID},
		})
		for _, old := range earlier {
			f.Add("replace", old.ID)
		}
	}
	d := data{
		"Request": request, "Form": f, "Earlier": earlier,
		"AsksToSpend": slices.Contains(request.Scopes, connection.Spend),
		"User":        v.account().Profile(), "SwitchPath": page.Verbatim(signInPath(request.Path())),
		"Wallets": v.caller.Wallets(), "DefaultWalletID": v.account().DefaultWalletID, "Sandbox": s.Sandbox,
	}
	view := page.View{Title: "Connect an app", Narrow: true, FormLeaves: true, Data: d}
	if mistake != nil {
		problem := s.Problem(v.r, mistake)
		view.Status, d["Problem"], d["Stale"] = problem.Code.HTTPStatus(), problem.Message, errors.Is(mistake, account.ErrStaleSignIn)
	}
	return v.render(consentPage, view)
}

// signInToConsent asks for a sign-in. A form that was already filled in rides along.
func (s *Site) signInToConsent(v *visit, request *oauth.Request, filledIn *form) error {
	methods := v.signInMethods()
	methods.Next = page.Verbatim(request.Path())
	d := data{"Methods": methods, "Request": request}
	view := page.View{Title: "Sign in", Narrow: true, Data: d}
	if filledIn != nil {
		filledIn.Del("decision")
		view.Status, d["Carried"] = http.StatusUnauthorized, filledIn.Values
	}
	return v.render(signInPage, view)
}

// refuseRequest answers a request that Parse turned down.
func (s *Site) refuseRequest(ctx context.Context, v *visit, err error) error {
	d := data{}
	if refusal, ok := errors.AsType[*oauth.Refusal](err); ok {
		if err := v.endFreshness(ctx); err != nil {
			return err
		}
		// Anyone can register any site, or a scheme that opens one, so the way
		// there is only offered (RFC 9700, section 4.11.2).
		if refusal.To.Kind == client.Loopback {
			return v.redirect(refusal.RedirectURL)
		}
		d["ReturnURL"], d["Host"] = template.URL(refusal.RedirectURL), refusal.To.Host //nolint:gosec // An app's scheme is allowed. No client has one that runs code.
		err = fault.New(fault.InvalidArgument, "%s", refusal.Message)
	}
	problem := s.Problem(v.r, err)
	d["Message"] = problem.Message
	return v.render(cannotConnectPage, page.View{Title: "This app cannot be connected", Status: problem.Code.HTTPStatus(), Narrow: true, Data: d})
}

// endFreshness comes before any way to an app: cookies ignore ports, so the
// owner's can reach a program on the same computer.
func (v *visit) endFreshness(ctx context.Context) error {
	if !v.signedIn() {
		return nil
	}
	return v.site.SignIns.EndFreshness(ctx, v.caller.Actor)
}
