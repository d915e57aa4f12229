package connection_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestSweepEndsExpiredAndIdleConnectionsAndDeletesUnusedClients(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		w, ctx := identitytest.New(t, s), t.Context()
		owner, connected, abandoned := w.NewPerson(account.User), w.NewRequest(), w.NewRequest()
		timed := identitytest.FullConsent()
		timed.ExpiresAt = w.Now().Add(time.Minute)
		idle, busy := w.Connect(owner, connected, identitytest.FullConsent()), w.Connect(owner, w.NewRequest(), identitytest.FullConsent())
		expiring := w.Connect(owner, w.NewRequest(), timed)
		recorded := func(app identitytest.App) connection.EndReason {
			c := connection.At(owner.Actor.AccountID, app.ID)
			w.Must(store.Load(ctx, s, c))
			return c.Value.EndReason
		}
		registered := func(request connection.Request) bool {
			_, err := w.Clients.Find(ctx, request.Client.ID)
			return err == nil
		}

		w.Advance(time.Minute)
		w.Refused(w.Call(expiring.Access), fault.Unauthenticated, "the time that the owner set")
		w.Must(w.Call(busy.Access))
		w.Advance(30*day - 2*time.Minute)
		w.Must(w.Connections.Sweep(ctx))
		if recorded(expiring) != connection.Expired || recorded(idle) != "" || !registered(abandoned) {
			t.Fatal("before 30 days, the sweep should end only the expired connection")
		}

		w.Advance(time.Minute)
		_, err := w.Refresh(idle.Refresh)
		wantBadGrant(t, err, "30 days")
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		if w.Must(w.Connections.Sweep(cancelled)); recorded(idle) != "" {
			t.Fatal("the sweep went on past its deadline")
		}
		identitytest.Concurrently(3, func(int) error { return w.Connections.Sweep(ctx) })
		if recorded(idle) != connection.Idle || recorded(busy) != "" || registered(abandoned) || !registered(connected) {
			t.Fatal("at 30 days, the sweep should end the idle connection and delete the abandoned client")
		}
		if kinds := w.ActivityKinds(owner.Actor.AccountID, "connection"); !slices.Equal(kinds[3:], []string{"connection.expired", "connection.expired"}) {
			t.Fatalf("the activity is %q", kinds)
		}
		w.Store.Decide = func([]store.Write) storetest.Fault { return storetest.FailBefore }
		w.Must(w.Connections.Sweep(ctx)) // Nothing is left to write.
	})
}

func TestEndEverythingStopsAllCredentialsAtItsFirstCommit(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		w, ctx := identitytest.New(t, s), t.Context()
		owner := w.NewPerson(account.User)
		app, code := w.Connect(owner, w.NewRequest(), identitytest.FullConsent()), w.Approve(owner, w.NewRequest(), identitytest.FullConsent())
		scriptToken, err := w.SignIns.APIToken(ctx, owner.Actor, "")
		w.Must(err)

		// Even a run that fails after its first commit stops everything working.
		w.Store.Inject(storetest.NoFault, storetest.FailBefore)
		if _, err := w.Connections.EndEverything(ctx); err == nil {
			t.Fatal("the failure was not reported")
		}
		_, cookieErr := w.AuthCookie(owner.SignedIn)
		_, redeemErr := w.Redeem(code)
		_, refreshErr := w.Refresh(app.Refresh)
		for _, err := range []error{w.Call(app.Access), w.Call(scriptToken.Token), cookieErr, redeemErr, refreshErr} {
			w.Refused(err, fault.Unauthenticated, "restored from a backup")
		}

		ended, err := (&connection.Service{Store: s, Now: w.Now}).EndEverything(ctx)
		c := connection.At(owner.Actor.AccountID, app.ID)
		if w.Must(store.Load(ctx, s, c)); err != nil || ended != 1 || c.Value.Live(w.Now()) {
			t.Fatalf("ended %d (%v), leaving %+v", ended, err, c.Value)
		}
		w.Must(w.Call(w.Connect(owner, w.NewRequest(), identitytest.FullConsent()).Access))
	})
}
