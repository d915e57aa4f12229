package admin_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr/nip19"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestAdministratorsCannotRemoveThemselvesOrEachOtherAtOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		w := identitytest.New(t, s)
		a, b := w.NewPerson(account.Admin).Actor, w.NewPerson(account.Admin).Actor
		w.Refused(w.Admin.SetRole(t.Context(), a, a.AccountID, account.User), fault.Forbidden, "your own")
		w.Refused(w.Admin.SetDisabled(t.Context(), a, a.AccountID, true), fault.Forbidden, "your own")

		// b demotes a after a has decided to disable b, and before that is committed.
		w.Store.Decide = func([]store.Write) storetest.Fault {
			w.Store.Decide = nil
			w.Must(w.Admin.SetRole(t.Context(), b, a.AccountID, account.User))
			return storetest.NoFault
		}
		w.Refused(w.Admin.SetDisabled(t.Context(), a, b.AccountID, true), fault.Forbidden, "OPERATOR")
		if left := w.Account(b.AccountID).Value; left.Disabled || left.Role != account.Admin {
			t.Fatalf("no administrator is left: %+v", left)
		}
	})
}

func TestAdministrationNeedsTheRightRole(t *testing.T) {
	w, ctx := identitytest.NewParallel(t), t.Context()
	user, viewer := w.NewPerson(account.User), w.NewPerson(account.Viewer).Actor
	operator, admin := w.NewPerson(account.Operator).Actor, w.NewPerson(account.Admin).Actor
	id := user.Actor.AccountID

	w.Refused(w.Admin.SetDisabled(ctx, viewer, id, true), fault.Forbidden, "OPERATOR")
	w.Refused(w.Admin.SetDisabled(ctx, operator, admin.AccountID, true), fault.Forbidden, "Only an administrator")
	w.Refused(w.Admin.SetRole(ctx, operator, id, account.Viewer), fault.Forbidden, "ADMIN")
	w.Refused(w.Settings.Change(ctx, operator, settings.Changes{Maintenance: new(true)}), fault.Forbidden, "ADMIN")
	w.Refused(w.Admin.SetRole(ctx, admin, id, "KING"), fault.InvalidArgument, "one of")
	w.Refused(w.Admin.SetRole(ctx, admin, "nobody", account.Viewer), fault.NotFound, "no account")
	for _, other := range []string{"", admin.AccountID} {
		_, err := w.Accounts.Activity(ctx, user.Actor, activity.Filter{AccountID: other})
		w.Refused(err, fault.Forbidden, "VIEWER")
	}
}

func TestDisablingAnAccountStopsItsCredentialsUntilItIsEnabled(t *testing.T) {
	w, ctx := identitytest.NewParallel(t), t.Context()
	user, viewer, operator := w.NewPerson(account.User), w.NewPerson(account.Viewer).Actor, w.NewPerson(account.Operator).Actor
	id := user.Actor.AccountID
	app := w.Connect(user, w.NewRequest(), identitytest.FullConsent())
	w.Must(w.Admin.SetDisabled(ctx, operator, id, true))
	_, err := w.TrySignIn(user.Key, "")
	w.Refused(err, fault.Forbidden, "disabled")
	_, err = w.AuthCookie(user.SignedIn)
	w.Refused(err, fault.Unauthenticated, "disabled")
	w.Refused(w.Call(app.Access), fault.Forbidden, "disabled")
	_, err = w.Refresh(app.Refresh)
	w.Refused(err, fault.Forbidden, "disabled")
	w.Advance(time.Second)
	w.Must(w.Admin.SetDisabled(ctx, operator, id, false))
	_, err = w.Refresh(app.Refresh)
	w.Must(errors.Join(err, w.Call(app.Access)))

	entries, err := w.Accounts.Activity(ctx, viewer, activity.Filter{AccountID: id})
	w.Must(err)
	if last := entries.Items[0]; last.Kind != "account.enabled" || last.ActorID != operator.AccountID {
		t.Errorf("the last entry is %+v", last)
	}
}

func TestTheAdminKeyIsPromotedAtSignInAndCannotBeDemoted(t *testing.T) {
	w := identitytest.NewParallel(t)
	user, admin := w.NewPerson(account.User), w.NewPerson(account.Admin).Actor
	w.SignIns.AdminPubkey, w.Admin.AdminPubkey = user.Key.Public(), user.Key.Public()
	if role := w.SignIn(user.Key).Actor.Role; role != account.Admin {
		t.Errorf("the named administrator signs in as %s", role)
	}
	w.Refused(w.Admin.SetRole(t.Context(), admin, user.Actor.AccountID, account.User), fault.Forbidden, "--admin")
}

func TestUsersAreListedOrFoundByIDOrKey(t *testing.T) {
	w := identitytest.NewParallel(t)
	user := w.NewPerson(account.User)
	w.Advance(time.Second)
	viewer := w.NewPerson(account.Viewer).Actor
	_, err := w.Admin.Users(t.Context(), user.Actor, "", store.Paging{})
	w.Refused(err, fault.Forbidden, "VIEWER")

	npub, _ := nip19.EncodePublicKey(user.Key.Public())
	only := []string{user.Actor.AccountID}
	for search, want := range map[string][]string{
		"": {viewer.AccountID, only[0]}, " " + npub: only, strings.ToUpper(user.Key.Public()): only, only[0]: only,
		nostrkey.Generate().Public(): nil, "acct_none": nil,
	} {
		page, err := w.Admin.Users(t.Context(), viewer, search, store.Paging{})
		w.Must(err)
		if !slices.EqualFunc(page.Items, want, func(p account.Profile, id string) bool { return p.ID == id }) {
			t.Errorf("%q finds %+v", search, page.Items)
		}
	}
}

func TestOnlyChangesThatWidenAccessNeedAFreshSignIn(t *testing.T) {
	w, ctx := identitytest.NewParallel(t), t.Context()
	stale, other := w.NewPerson(account.Admin).Actor, w.NewPerson(account.User).Actor.AccountID
	stale.Fresh = false
	w.Must(w.Accounts.SetPaused(ctx, stale, true))
	w.Must(w.Accounts.SetDailyLimit(ctx, stale, 500))
	w.Must(w.Accounts.SetDailyLimit(ctx, stale, 400))
	w.Must(w.Admin.SetDisabled(ctx, stale, other, true))
	w.Must(w.Settings.Change(ctx, stale, settings.Changes{Maintenance: new(true)}))
	w.Refused(w.Accounts.SetDailyLimit(ctx, stale, -1), fault.InvalidArgument, "daily limit")
	errOf := func(_ any, err error) error { return err }
	for what, err := range map[string]error{
		"resume":          w.Accounts.SetPaused(ctx, stale, false),
		"end maintenance": w.Settings.Change(ctx, stale, settings.Changes{Maintenance: new(false)}),
		"raise the cap":   w.Accounts.SetDailyLimit(ctx, stale, 401),
		"remove the cap":  w.Accounts.SetDailyLimit(ctx, stale, 0),
		"enable":          w.Admin.SetDisabled(ctx, stale, other, false),
		"role":            w.Admin.SetRole(ctx, stale, other, account.Viewer),
		"invite":          errOf(w.Admin.Invite(ctx, stale, "")),
		"API token":       errOf(w.SignIns.APIToken(ctx, stale, "")),
		"start passkey":   errOf(w.SignIns.AddPasskeyOptions(ctx, stale)),
		"add passkey":     w.SignIns.AddPasskey(ctx, stale, "", nil),
		"remove passkey":  w.SignIns.RemovePasskey(ctx, stale, "id"),
		"add key":         w.SignIns.AddNostrKey(ctx, stale, nil),
		"remove key":      w.SignIns.RemoveNostrKey(ctx, stale),
		"change mail":     w.Accounts.RequestEmail(ctx, stale, "a@example.com"),
		"remove mail":     w.Accounts.RemoveEmail(ctx, stale),
	} {
		if !errors.Is(err, account.ErrStaleSignIn) {
			t.Errorf("%s: %v", what, err)
		}
	}
	if acct := w.Account(stale.AccountID).Value; !acct.Paused || acct.DailyLimitSats != 400 {
		t.Errorf("the account is %+v", acct)
	}
}
