package sandbox

import (
	"context"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

const demoEmail = "demo@sandbox.invalid"

// SignIn signs in to the demo account. It gives the account a mail address if it
// has none and, the first time, a funded wallet.
func (s *Sandbox) SignIn(ctx context.Context) (signin.SignedIn, error) {
	world, err := s.World(ctx)
	if err != nil {
		return signin.SignedIn{}, err
	}
	signedIn, err := s.app.SignIns.SignInDemo(ctx, world.demoPubkey)
	if err != nil {
		return signin.SignedIn{}, err
	}
	return signedIn, s.setUpDemoAccount(ctx, signedIn, world.Wallets[0])
}

func (s *Sandbox) setUpDemoAccount(ctx context.Context, signedIn signin.SignedIn, wallet Wallet) error {
	s.demoSetup.Lock()
	defer s.demoSetup.Unlock()
	if err := s.app.Accounts.SetDemoEmail(ctx, signedIn.Actor, demoEmail); err != nil {
		return err
	}
	demo := account.At(signedIn.Actor.AccountID)
	// Removed wallets stay in this list, so a demo wallet that the owner removed is not added again.
	if err := store.Load(ctx, s.app.Store, demo); err != nil || len(demo.Value.Wallets) > 0 {
		return err
	}
	// Suspend any fault chosen on the sandbox page, which could make adding the wallet fail.
	faults := wallet.Faults()
	wallet.SetFaults(simnet.Faults{})
	defer wallet.SetFaults(faults)
	owner, err := s.app.Auth.Cookie(ctx, signedIn.Cookie.Value)
	if err != nil {
		return err
	}
	_, err = s.app.Wallets.Add(ctx, owner, wallet.Name, wallet.ConnectionString)
	return err
}

func (s *Sandbox) signIn(w http.ResponseWriter, r *http.Request) {
	signedIn, err := s.SignIn(r.Context())
	if err == nil {
		err = s.app.SignIns.SetCookie(w, r, signedIn)
	}
	if err != nil {
		s.kit.Error(w, r, err)
		return
	}
	http.Redirect(w, r, page.LocalPath(r.FormValue("next")), http.StatusSeeOther) //nolint:gosec // LocalPath keeps it on this site.
}
