package web_test

import (
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// strictApp has every term set, on a wallet that is not the default.
func strictApp(t *testing.T) (*e2e.Instance, *e2e.Owner, *client) {
	t.Helper()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	app := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{Wallets: []string{owner.NewWallet(simnet.Standard).ID}, DailyLimitSats: 30})
	tighten(owner, app, e2e.Args{
		"weeklyLimitSats": 100, "monthlyLimitSats": 200, "maxPaymentSats": 20, "approveAboveSats": 15, "maxPaymentsPerHour": 4,
		"allowedPayees": []string{"shop.example"}, "expiresAt": in.Now().Add(48 * time.Hour),
	})
	return in, owner, app
}

func tighten(owner *e2e.Owner, app *client, terms e2e.Args) {
	owner.Call(http.MethodPatch, "/api/oauth/grants/"+app.caller().ConnectionID, terms, nil)
}

func (c *client) terms() connection.Terms { return c.caller().Connection.Value.Terms }

// askAgain shows the consent page of a new registration of the hosted app.
func askAgain(t *testing.T, in *e2e.Instance, owner *e2e.Owner, texts ...string) (*client, url.Values) {
	t.Helper()
	owner.SignIn()
	again := register(t, in, "Chat", hostedCallback)
	form := consentForm(t, getPage(t, owner, again.authorizeURL(), texts...))
	form.Set("decision", "approve")
	return again, form
}

func approveForm(t *testing.T, owner *e2e.Owner, form url.Values) *url.URL {
	t.Helper()
	callback, err := url.Parse(expect(t, owner.Do(http.MethodPost, "/oauth/authorize", form), http.StatusSeeOther).Header.Get("Location"))
	check(t, err)
	return callback
}

func TestReconnectingKeepsEveryTermUnlessTheOwnerClearsIt(t *testing.T) {
	t.Parallel()
	in, owner, app := strictApp(t)
	want := app.terms()
	policies := []string{"weekly_limit_sats", "monthly_limit_sats", "max_payment_sats", "approve_above_sats", "max_payments_per_hour", "allowed_payees", "ends"}
	reconnect := func(edit func(url.Values)) connection.Terms {
		again, form := askAgain(t, in, owner)
		edit(form)
		again.redeem(approveForm(t, owner, form))
		return again.terms()
	}
	clearAll := func(form url.Values) {
		for _, name := range policies {
			form.Set(name, "")
		}
	}
	edits := map[string]func(url.Values){
		"untouched":               func(url.Values) {},
		"a script’s empty fields": func(form url.Values) { form.Del("revision"); clearAll(form) },
	}
	for _, name := range policies {
		edits["without "+name] = func(form url.Values) { form.Del(name) }
	}
	for name, edit := range edits {
		if got := reconnect(edit); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %+v, want %+v", name, got, want)
		}
	}

	want = connection.Terms{Scopes: want.Scopes, WalletIDs: want.WalletIDs, DailyLimitSats: 30}
	if got := reconnect(func(form url.Values) { clearAll(form); form.Set("ends", "never") }); !reflect.DeepEqual(got, want) {
		t.Errorf("with every rule cleared, got %+v", got)
	}
}

func TestAConsentCannotUndoALaterTightening(t *testing.T) {
	t.Parallel()
	in, owner, app := strictApp(t)
	_, form := askAgain(t, in, owner)
	tighten(owner, app, e2e.Args{"dailyLimitSats": 7})
	shown := expect(t, owner.Do(http.MethodPost, "/oauth/authorize", form), http.StatusConflict, "nothing was approved")
	if limit := consentForm(t, shown).Get("daily_limit_sats"); limit != "7" {
		t.Errorf("the form shows a limit of %s", limit)
	}

	again, form := askAgain(t, in, owner)
	code := approveForm(t, owner, form).Query().Get("code")
	tighten(owner, app, e2e.Args{"dailyLimitSats": 3})
	if _, err := again.config.Exchange(t.Context(), code, oauth2.VerifierOption(again.verifier)); err == nil || app.terms().DailyLimitSats != 3 {
		t.Errorf("a code from before the change gives %v", err)
	}
}

func TestAnAppThatEndedCarriesOnWithoutPayingTwice(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	from, to := owner.NewWallet(simnet.Standard), owner.NewWallet(simnet.Standard)
	app := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{Wallets: []string{"all"}, DailyLimitSats: 100})
	order := e2e.Args{"to": to.ID, "amountSats": 60, "idempotencyKey": "order-1", "yes": true}
	paid, oldID := app.call("SUCCEEDED", "wallet_send", order), app.caller().ConnectionID
	expect(t, in.Do(http.MethodPost, "/api/oauth/revoke", fields("token", app.token.RefreshToken, "client_id", app.config.ClientID)), http.StatusOK)

	again, form := askAgain(t, in, owner, "Carry on from", "The app disconnected itself.")
	again.redeem(approveForm(t, owner, form))
	if repeat := again.call("SUCCEEDED", "wallet_send", order); repeat.PaymentID != paid.PaymentID || from.Spent() != 60_000 {
		t.Errorf("the order was paid again: %s", repeat)
	}
	again.pay("BUDGET_EXCEEDED", in.World.Invoice(60).Text)

	newID := again.caller().ConnectionID
	submit(t, owner, "/wallet/apps/"+newID+"/revoke")
	if _, form = askAgain(t, in, owner, "You revoked it."); !slices.Equal(form["replace"], []string{newID}) || slices.Contains(form["scope"], "spend") {
		t.Errorf("after %s and %s the form holds %v", oldID, newID, form)
	}
	in.Advance(31 * 24 * time.Hour)
	if _, form = askAgain(t, in, owner); form.Has("replace") {
		t.Errorf("a month later the form holds %v", form)
	}
}

func TestAnEndThatHasPassedDoesNotCarryOver(t *testing.T) {
	t.Parallel()
	in, owner, _ := strictApp(t)
	in.Advance(49 * time.Hour)
	again, form := askAgain(t, in, owner, "It reached the end that you set.")
	form.Del("revision")
	again.redeem(approveForm(t, owner, form))
	if got := again.terms(); !got.ExpiresAt.IsZero() || got.Rules.MaxPaymentSats != 20 {
		t.Errorf("got %+v", got)
	}
}
