package bench

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// doesNoWork matches CORS preflights, redirects of a final slash, and the answers to unknown paths.
var doesNoWork = regexp.MustCompile(`^OPTIONS |\{\$\}$|^/$|^/api/$`)

func TestEveryRouteIsTimedAndTheMainCallsKeepToTheirRoundTrips(t *testing.T) {
	t.Parallel()
	trips := newTripCounter(t)
	if list, read, pay := trips.of(listTools), trips.of(balance), trips.of(payment); list != 1 || read != 1 || pay != 4 {
		t.Errorf("round trips: %d, %d and %d, want 1, 1 and 4", list, read, pay)
	}

	mux, instance := http.NewServeMux(), trips.in.Local().App
	for _, mount := range []func(*http.ServeMux){instance.MCP, instance.API, instance.OAuth, instance.Web} {
		mount(mux)
	}
	untimed := testenv.Patterns(t, mux)
	for _, kind := range everyScenario() {
		r := trips.prepare(kind, 1)[0]
		trips.send(r)
		_, pattern := mux.Handler(httptest.NewRequest(r.method, r.path, nil))
		delete(untimed, pattern)
	}
	for pattern := range untimed {
		if !doesNoWork.MatchString(pattern) {
			t.Errorf("no scenario times %s", pattern)
		}
	}
}

func TestCopiedRecordsAreRealToTheServer(t *testing.T) {
	t.Parallel()
	s := newScene(t, onBolt)
	count := func() (users, payments int) {
		var lists struct{ Users, Payments []struct{} }
		s.owner.Call(http.MethodGet, "/api/admin/users?limit=100", nil, &lists)
		check(t, s.agent.Must("wallet_list_payments", e2e.Args{"limit": 100}).Decode(&lists))
		return len(lists.Users), len(lists.Payments)
	}
	usersBefore, paymentsBefore := count()
	if run := s.reconcile(size{accounts: 30, payments: 40, unresolved: 5}); run.cpu <= 0 {
		t.Errorf("the reconciler's run took %v", run.cpu)
	}
	if bridged := s.throughBridge(2); bridged.cpu <= 0 {
		t.Errorf("the bridge took %v", bridged.cpu)
	}
	s.verifyEmail(s.owner) // The process's mail arrives too.
	// Each original counts too, and so does the account with the unresolved payments.
	if users, payments := count(); users != usersBefore+32 || payments != paymentsBefore+41 {
		t.Errorf("%d more users and %d more payments", users-usersBefore, payments-paymentsBefore)
	}
}
