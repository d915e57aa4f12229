package web

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var signInPage = newPage("sign-in")

// signInMethods is what the template "sign-in-methods" offers.
type signInMethods struct {
	Demo, Passkey, Nostr, SignUp bool
	// Event is the Nostr event to sign.
	Event page.Verbatim
	// Next is the path to show afterwards.
	Next page.Verbatim
	// Ticket comes from an invitation or from the link that claims the instance.
	Ticket page.Verbatim
}

func (v *visit) signInMethods() signInMethods {
	signIns := v.site.SignIns
	return signInMethods{
		Demo: v.site.Sandbox, Passkey: signIns.PasskeysAvailable(), Nostr: true, SignUp: !signIns.Closed,
		Event: page.Verbatim(signIns.SignInEvent()),
	}
}

// ownMethods are those that lead to the account that is signed in.
func (v *visit) ownMethods() (signInMethods, error) {
	methods := v.signInMethods()
	passkeys, err := v.site.SignIns.Passkeys(v.r.Context(), v.caller.AccountID)
	methods.Passkey = methods.Passkey && len(passkeys) > 0
	methods.Nostr, methods.SignUp = v.account().Pubkey != "", false
	return methods, err
}

func (s *Site) showSignIn(_ context.Context, v *visit) error {
	methods := v.signInMethods()
	methods.Next = page.Verbatim(page.LocalPath(v.query("next")))
	if methods.Ticket = page.Verbatim(v.query("ticket")); methods.Ticket != "" {
		methods.Demo, methods.SignUp = false, true
	}
	d := data{"Methods": methods, "Claim": signin.IsClaim(v.query("ticket"))}
	return v.render(signInPage, page.View{Title: "Sign in", Narrow: true, Data: d})
}

func (s *Site) signInWithNostr(ctx context.Context, v *visit) error {
	body, err := io.ReadAll(v.r.Body)
	if err != nil {
		return err
	}
	// The header is the request. Only the sign-in page has more to say.
	var fromPage struct{ Ticket, Next string }
	_ = json.Unmarshal(body, &fromPage)
	signedIn, err := s.SignIns.SignInNostr(ctx, v.r.Header.Get("Authorization"), body, fromPage.Ticket)
	if err != nil {
		return err
	}
	return v.welcome(signedIn, fromPage.Next)
}

func (v *visit) welcome(signedIn signin.SignedIn, next string) error {
	if err := v.site.SignIns.SetCookie(v.w, v.r, signedIn); err != nil {
		return err
	}
	return v.json(data{"accountId": signedIn.Actor.AccountID, "role": signedIn.Actor.Role, "location": page.LocalPath(next)})
}

func (s *Site) signOut(ctx context.Context, v *visit) error {
	return v.signedOutUnless(s.SignIns.SignOut(ctx, v.caller.Actor), "You are signed out.")
}

func (s *Site) signOutEverywhere(ctx context.Context, v *visit) error {
	return v.signedOutUnless(s.SignIns.SignOutEverywhere(ctx, v.caller.Actor), "You are signed out everywhere.")
}

func (v *visit) signedOutUnless(err error, notice string) error {
	if err != nil {
		return err
	}
	http.SetCookie(v.w, v.site.SignIns.ClearedCookie())
	return v.done("/sign-in", notice)
}
