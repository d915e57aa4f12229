package web

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/oauth"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var signInPage = newPage("sign-in")

// signInMethods is what the template "sign-in-methods" offers.
type signInMethods struct {
	Demo, Passkey, Nostr, SignUp bool
	// Invited makes creating an account the main choice.
	Invited bool
	// OnlyAccount, if set, is the one account that may be signed in to.
	OnlyAccount string
	// Event is the Nostr event to sign.
	Event page.Verbatim
	// Next is the path to show afterwards.
	Next page.Verbatim
	// LinkToken is the parameter "ticket" of an invitation link or a claim link.
	LinkToken page.Verbatim
}

func (req *request) signInMethods() signInMethods {
	signIns := req.site.SignIns
	return signInMethods{
		Demo: req.site.Sandbox, Passkey: signIns.PasskeysAvailable(), Nostr: true,
		Event: page.Verbatim(signIns.SignInEvent()),
	}
}

// visitorSignInMethods also offers a new account, while registration is open.
func (req *request) visitorSignInMethods() (signInMethods, error) {
	methods := req.signInMethods()
	closed, err := req.site.SignIns.RegistrationClosed(req.r.Context())
	methods.SignUp = !closed
	return methods, err
}

// accountSignInMethods returns only the methods that the signed-in account has.
func (req *request) accountSignInMethods() (signInMethods, error) {
	methods := req.signInMethods()
	passkeys, err := req.site.SignIns.Passkeys(req.r.Context(), req.caller.AccountID)
	methods.Passkey = methods.Passkey && len(passkeys) > 0
	methods.Demo = methods.Demo && req.account().Demo
	methods.Nostr = req.account().Pubkey != "" && !req.account().Demo
	methods.OnlyAccount = req.caller.AccountID
	return methods, err
}

type signInView struct {
	Methods signInMethods
	// Link is set when a working link opened the page, and LinkProblem when another did.
	Link        *signin.Link
	LinkProblem string
	// Request is set when an app waits for consent, and ConsentForm if that was filled in.
	Request     *oauth.Request
	ConsentForm url.Values
}

func (s *Site) showSignIn(ctx context.Context, req *request) error {
	methods, err := req.visitorSignInMethods()
	if err != nil {
		return err
	}
	methods.Next = page.Verbatim(page.LocalPath(req.query("next")))
	view := signInView{Methods: methods}
	if ticket := req.query("ticket"); ticket != "" {
		switch link, err := s.SignIns.CheckLink(ctx, ticket); {
		case fault.Is(err, fault.Forbidden):
			view.LinkProblem = fault.From(err).ForPerson()
		case err != nil:
			return err
		default:
			view.Link, view.Methods.LinkToken = &link, page.Verbatim(ticket)
			view.Methods.Demo, view.Methods.SignUp, view.Methods.Invited = false, true, !link.Claim
		}
	}
	return req.render(signInPage, page.View{Title: "Sign in", Narrow: true, Data: view})
}

func (s *Site) signInWithNostr(ctx context.Context, req *request) error {
	body, err := io.ReadAll(req.r.Body)
	if err != nil {
		return err
	}
	// The header alone signs in. The body is optional, and only the sign-in page sends one.
	var fromPage struct{ Ticket, Next, Only string }
	_ = json.Unmarshal(body, &fromPage)
	signedIn, err := s.SignIns.OnlyAs(fromPage.Only).SignInNostr(ctx, req.r.Header.Get("Authorization"), body, fromPage.Ticket)
	if err != nil {
		return err
	}
	return req.finishSignIn(signedIn, fromPage.Next)
}

func (req *request) finishSignIn(signedIn signin.SignedIn, next string) error {
	if err := req.site.SignIns.SetCookie(req.w, req.r, signedIn); err != nil {
		return err
	}
	return req.json(map[string]string{"accountId": signedIn.Actor.AccountID, "role": string(signedIn.Actor.Role), "location": page.LocalPath(next)})
}

// signOut also succeeds for a sign-in that has already ended.
func (s *Site) signOut(ctx context.Context, req *request) error {
	if !req.signedIn() {
		return req.finishSignOut(nil, "You are signed out.")
	}
	if err := req.requireOwner(); err != nil {
		return err
	}
	return req.finishSignOut(s.SignIns.SignOut(ctx, req.caller.Actor), "You are signed out.")
}

func (s *Site) signOutEverywhere(ctx context.Context, req *request) error {
	return req.finishSignOut(s.SignIns.SignOutEverywhere(ctx, req.caller.Actor), "You are signed out everywhere.")
}

func (req *request) finishSignOut(err error, notice string) error {
	if err != nil {
		return err
	}
	http.SetCookie(req.w, req.site.SignIns.ClearedCookie())
	return req.succeed("/sign-in", notice)
}
