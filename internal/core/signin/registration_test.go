package signin_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
)

func TestAnAdministratorChoosesRegistrationUnlessItIsFixed(t *testing.T) {
	w := identitytest.NewParallel(t)
	admin, user := w.NewPerson(account.Admin), w.NewPerson(account.User)
	start := func(r settings.Registration) { w.SignIns.Registration, w.Settings.Registration = r, r }
	choose := func(actor account.Actor, state string) error {
		return w.Settings.Change(t.Context(), actor, settings.Changes{Registration: &state})
	}
	stranger := func() error {
		_, err := w.TrySignIn(nostrkey.Generate(), "")
		return err
	}
	stale := admin.Actor
	stale.Fresh = false

	w.Must(choose(admin.Actor, settings.Open)) // It changes nothing, so it is not carried to a public endpoint.
	start(settings.Registration{Closed: true})
	w.Refused(stranger(), fault.Forbidden, "no new accounts")
	w.SignIn(user.Key)
	w.Refused(choose(user.Actor, settings.Open), fault.Forbidden, "ADMIN")
	w.Refused(choose(stale, settings.Open), fault.Forbidden, "")
	w.Must(choose(admin.Actor, settings.Open))
	w.Must(stranger())

	start(settings.Registration{Closed: true, Fixed: true})
	w.Refused(stranger(), fault.Forbidden, "no new accounts")
	w.Refused(choose(admin.Actor, settings.Open), fault.Conflict, "--registration")
	start(settings.Registration{})
	w.Must(choose(stale, settings.Closed))
	w.Refused(stranger(), fault.Forbidden, "no new accounts")
}

func TestOpenRegistrationTakesOnlySoManyADay(t *testing.T) {
	w := identitytest.NewParallel(t)
	w.SignIns.NewAccountsPerDay = 2
	first := w.SignIn(nostrkey.Generate())
	w.SignIn(nostrkey.Generate())
	_, err := w.TrySignIn(nostrkey.Generate(), "")
	w.Refused(err, fault.RateLimited, "no more new accounts today")
	w.SignIn(first.Key)
	w.Advance(24 * time.Hour)
	w.SignIn(nostrkey.Generate())
}
