package web_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func entriesOf(owner *e2e.Owner) []activity.Entry {
	var list struct{ Activity []activity.Entry }
	owner.Call(http.MethodGet, "/api/account/activity?limit=100", nil, &list)
	return list.Activity
}

func accountIDOf(owner *e2e.Owner) string {
	var profile struct{ ID string }
	owner.Call(http.MethodGet, "/api/account", nil, &profile)
	return profile.ID
}

// wantEntry returns the owner's entry with exactly that sentence.
func wantEntry(t *testing.T, owner *e2e.Owner, kind activity.ActorKind, sentence string) activity.Entry {
	t.Helper()
	var all []string
	for _, e := range entriesOf(owner) {
		if all = append(all, e.Summary); e.Summary == sentence && e.Actor.Kind == kind {
			return e
		}
	}
	t.Fatalf("no entry by %s reads %q in:\n%s", kind, sentence, strings.Join(all, "\n"))
	return activity.Entry{}
}

func startWithAdmin(t *testing.T) (*e2e.Instance, *e2e.Owner) {
	t.Helper()
	t.Parallel()
	key := nostrkey.Generate()
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.Admin = key.Public() })
	return in, in.OwnerWith(key)
}

func TestEntriesSayWhoChangedWhat(t *testing.T) {
	in, admin := startWithAdmin(t)
	owner := in.Owner()
	submit(t, admin, "/wallet/account/name", "account_name", "Root")
	submit(t, owner, "/wallet/account/name", "account_name", " Ana ")
	wallet := "/api/remote-wallets/" + owner.AddWallet("Main", in.World.Wallet(simnet.Standard).URI)

	owner.Call(http.MethodPatch, wallet+"/rules", e2e.Args{"maxPaymentSats": 500}, nil)
	owner.Call(http.MethodPatch, wallet+"/rules", e2e.Args{"maxPaymentSats": 900_000}, nil)
	raised := wantEntry(t, owner, activity.Owner, "The owner “Ana” changed the rules of the wallet “Main”: largest payment from 500 sats to 900,000 sats.")
	if !slices.Equal(raised.Changes, []activity.Change{{Field: "largest payment", Before: "500 sats", After: "900,000 sats"}}) {
		t.Errorf("the changes are %+v", raised.Changes)
	}

	wantEntry(t, owner, activity.Owner, "The owner “Ana” changed the rules of the wallet “Main”: largest payment set to 500 sats.")
	owner.Call(http.MethodPatch, wallet+"/rules", e2e.Args{"remove": []string{"maxPaymentSats"}}, nil)
	wantEntry(t, owner, activity.Owner, "The owner “Ana” changed the rules of the wallet “Main”: largest payment removed (it was 900,000 sats).")

	admin.Call(http.MethodPut, "/api/admin/users/"+accountIDOf(owner)+"/role", e2e.Args{"role": "VIEWER"}, nil)
	if e := wantEntry(t, owner, activity.Administrator, "The administrator “Root” changed the account: role from USER to VIEWER."); e.ActorID != accountIDOf(admin) {
		t.Errorf("actorId is %q", e.ActorID)
	}

	agent := connect(t, in, owner, "Claude", hostedCallback, e2e.Consent{DailyLimitSats: 3000, ApproveAboveSats: new(int64(100)), UseRole: true})
	grant := "/api/oauth/grants/" + agent.caller().ConnectionID
	wantEntry(t, owner, activity.Owner, "The owner “Ana” connected the app “Claude” at chat.example: permissions read, write, spend; role passed on VIEWER; wallets “Main”; daily limit 3,000 sats; approval threshold 100 sats.")
	owner.Call(http.MethodPatch, grant, e2e.Args{"dailyLimitSats": 2000}, nil)
	wantEntry(t, owner, activity.Owner, "The owner “Ana” changed the app “Claude”: daily limit from 3,000 sats to 2,000 sats.")

	expect(t, in.Do(http.MethodPatch, wallet, e2e.Args{"name": "Spare"}, "Authorization", "Bearer "+agent.token.AccessToken), http.StatusOK)
	wantEntry(t, owner, activity.App, "The app “Claude” renamed the wallet “Main”: name from “Main” to “Spare”.")
	owner.SignIn()
	var issued struct{ Reveal string }
	check(t, owner.Do(http.MethodPost, "/wallet/account/tokens", fields()).Decode(&issued))
	expect(t, in.Do(http.MethodPatch, wallet, e2e.Args{"name": "Main"}, "Authorization", "Bearer "+issued.Reveal), http.StatusOK)
	wantEntry(t, owner, activity.APIToken, "An API token of “Ana” renamed the wallet “Spare”: name from “Spare” to “Main”.")
	wantEntry(t, owner, activity.Owner, "The owner “Ana” made an API token that lasts 1 hour.")

	send := func(outcome string, sats int) e2e.Result {
		return agent.call(outcome, "wallet_send", e2e.Args{"to": in.Shop.Address(), "amountSats": sats, "idempotencyKey": outcome + strings.Repeat("x", sats%7), "yes": true})
	}
	send("SUCCEEDED", 21)
	wantEntry(t, owner, activity.App, "The app “Claude” paid 21 sats to "+in.Shop.Address()+".")
	submit(t, owner, "/approve/"+send("AWAITING_APPROVAL", 200).PaymentID+"/deny")
	wantEntry(t, owner, activity.Owner, "The owner “Ana” denied the payment of 200 sats to "+in.Shop.Address()+" by the app “Claude”.")
	lapsing := send("AWAITING_APPROVAL", 201)
	in.Advance(3 * sixMinutes)
	getPage(t, owner, "/approve/"+lapsing.PaymentID)
	wantEntry(t, owner, activity.Instance, "Satchel cancelled the payment of 201 sats to "+in.Shop.Address()+" by the app “Claude”. The owner did not approve it in time.")

	for _, e := range entriesOf(owner) {
		if p := e.Predicate(); p == "" || p[0] < 'a' || p[0] > 'z' || strings.HasSuffix(p, "..") {
			t.Errorf("%q is no sentence about an actor", e.Summary)
		}
	}
	getPage(t, owner, "/wallet/activity", "You denied the payment", "Satchel cancelled", "The app “Claude” paid")
}

func TestASaveThatChangesNothingLeavesNoEntry(t *testing.T) {
	in, admin := startWithAdmin(t)
	remote := admin.NewWallet(simnet.Standard)
	wallet, grant := "/api/remote-wallets/"+remote.ID, "/api/oauth/grants/"+admin.Connect(e2e.Consent{}).ConnectionID
	other := accountIDOf(in.Owner())
	admin.SignIn()
	admin.Call(http.MethodPost, "/api/lightning-addresses", e2e.Args{"username": "tips"}, nil)
	var webhook struct{ ID string }
	admin.Call(http.MethodPost, "/api/webhooks", e2e.Args{"url": in.Shop.ForecastURL(), "events": []string{"payment.unknown"}}, &webhook)
	count := func() int {
		page, err := activity.List(t.Context(), in.Local().App.Store, activity.Filter{Paging: store.Paging{Limit: store.MaxPageSize}})
		check(t, err)
		return len(page.Items)
	}

	type save struct {
		method, path string
		body         any
	}
	post := func(path string, pairs ...string) save { return save{http.MethodPost, path, fields(pairs...)} }
	for _, s := range []save{
		{http.MethodPatch, wallet, e2e.Args{"name": "Main"}},
		{http.MethodPatch, wallet + "/rules", e2e.Args{"maxPaymentSats": 5, "allowedPayees": []string{"b.example", "a.example"}}},
		{http.MethodPatch, grant, e2e.Args{"name": "Mine", "weeklyLimitSats": 70}},
		{http.MethodPatch, "/api/settings", e2e.Args{"notice": "Back soon"}},
		{http.MethodPut, "/api/account/daily-limit", e2e.Args{"dailyLimitSats": 9}},
		{http.MethodPut, "/api/admin/users/" + other + "/role", e2e.Args{"role": "VIEWER"}},
		{http.MethodPut, "/api/admin/addresses/tips/disabled", e2e.Args{"disabled": true}},
		post("/wallet/wallets/" + remote.ID + "/default"),
		post("/wallet/wallets/"+remote.ID+"/connection", "connection_string", remote.URI),
		post("/wallet/addresses/tips/primary"),
		post("/wallet/addresses/tips/wallet", "wallet", remote.ID),
		post("/wallet/account/name", "account_name", "Root"),
		post("/wallet/notifications/"+webhook.ID+"/events", "event", "payment.failed"),
		post("/wallet/pause"),
	} {
		var counts [2]int
		for i := range counts {
			if response := admin.Do(s.method, s.path, s.body); response.Status >= http.StatusBadRequest {
				t.Fatalf("%s: %s", s.path, response)
			}
			counts[i] = count()
		}
		if counts[0] != counts[1] {
			t.Errorf("%s was logged again as %q", s.path, entriesOf(admin)[0].Summary)
		}
	}
}

func TestAPaymentsEntryIsUnderOneKiB(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	connect(t, in, owner, strings.Repeat("n", 100), hostedCallback, e2e.Consent{}).pay("SUCCEEDED", in.World.Invoice(9000).Text)
	stored, err := in.Local().App.Store.Query(t.Context(), store.Range{Partition: "activity#" + accountIDOf(owner), Prefix: "payment#"})
	check(t, err)
	if len(stored.Items) != 1 {
		t.Fatalf("the payment has %d entries", len(stored.Items))
	}
	// DynamoDB also counts the keys, the list and the attributes' names.
	item := stored.Items[0]
	const attributes = 150
	if size := len(item.Data) + len(item.Key.Partition) + len(item.Key.Sort) + attributes; size >= 1024 || !json.Valid(item.Data) {
		t.Errorf("the entry takes %d bytes: %s", size, item.Data)
	} else {
		t.Logf("%d bytes, %d of them data", size, len(item.Data))
	}
}

func TestAnEntryWithNoActorReadsAsItWasWritten(t *testing.T) {
	in, admin := startWithAdmin(t)
	owner := in.Owner()
	old := activity.Entry{AccountID: accountIDOf(owner), ActorID: accountIDOf(admin), Kind: "account.enabled", Summary: "The owner was let in again."}
	check(t, store.Save(t.Context(), in.Local().App.Store, activity.Record(in.Now(), old)))
	submit(t, admin, "/wallet/account/name", "account_name", "Root")
	getPage(t, owner, "/wallet/activity", old.Summary, "by an administrator")
	getPage(t, admin, "/admin/activity", old.Summary, "by Root")
}

func TestAccountsAreFoundByAnyWordOfTheirPresentName(t *testing.T) {
	in, admin := startWithAdmin(t)
	first, second := in.Owner(), in.Owner()
	submit(t, first, "/wallet/account/name", "account_name", "José Old")
	submit(t, first, "/wallet/account/name", "account_name", "José de la Cruz-Joson")
	submit(t, second, "/wallet/account/name", "account_name", "Jo <b>Straße</b>")
	expect(t, second.Do(http.MethodPost, "/wallet/account/name", fields("account_name", strings.Repeat("x", 101))), http.StatusBadRequest, "longer than 100")

	for search, want := range map[string]int{"JOSE": 1, "josé  de": 1, "cruz": 1, "strasse": 1, "jo": 2, "old": 0, "ruz": 0, "#": 0} {
		var found struct{ Users []struct{ Name string } }
		if admin.Call(http.MethodGet, "/api/admin/users?query="+url.QueryEscape(search), nil, &found); len(found.Users) != want {
			t.Errorf("%q finds %+v, want %d", search, found.Users, want)
		}
	}
	getPage(t, admin, "/admin/activity?account=jo", "Several accounts match", "Jo <b>Straße</b>")
	if text := getPage(t, admin, "/admin/activity?account=cruz", "name from “José Old” to").Text(); strings.Contains(text, "Straße") {
		t.Errorf("another account's entries are shown: %s", text)
	}
	expect(t, first.Do(http.MethodGet, "/admin/activity?account=jo", nil), http.StatusForbidden)
}
