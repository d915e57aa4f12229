package bench

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/server"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/notifytest"
	"github.com/satchel-mcp/satchel/local/test/pricetest"
)

// deployment is a way to run Satchel, with the processes that count as its server.
type deployment struct {
	target e2e.Target
	pids   func(e2e.Server) []int
}

var onBolt = deployment{e2e.WithSMTP(e2e.Binary), func(s e2e.Server) []int { return []int{s.(*e2e.ServerProcess).Process.Pid} }}

// deployments get a column each in the first table.
var deployments = []deployment{onBolt}

// scene is an instance with an administrator who has one of everything.
type scene struct {
	deployment
	t      testing.TB
	in     *e2e.Instance
	owner  *e2e.Owner
	wallet *e2e.Wallet
	agent  *e2e.Agent
	// pushService is where devices are subscribed.
	pushService *notifytest.Receiver
	// direct keeps its connections, and goes past the harness's front.
	direct *http.Client
	// usual holds the value of each required argument, by name.
	usual e2e.Args
	// data is set if the store is open in this process.
	data server.Store
}

const scenePayments = 25

var mayDoAnything = e2e.Consent{DailyLimitSats: 10_000_000, Wallets: []string{"all"}, UseRole: true}

// emptyScene is an instance that nobody has used.
func emptyScene(t testing.TB, d deployment, configure func(*app.Config)) *scene {
	s := &scene{deployment: d, t: t, pushService: notifytest.NewReceiver(t), direct: &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: manyCallers},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	s.in = e2e.Start(t, d.target, e2e.OnLocalhost, pricetest.New("100000").Serve(t), e2e.AllowHost(s.pushService.Host),
		func(c *app.Config) { c.ReconcileEvery = time.Hour }, configure)
	s.in.Shop.Intercept(serveExtras)
	return s
}

func newScene(t testing.TB, d deployment) *scene {
	admin := nostrkey.Generate()
	s := emptyScene(t, d, func(c *app.Config) { c.Admin = admin.Public() })
	s.owner = s.in.OwnerWith(admin)
	s.wallet, s.agent = s.owner.NewWallet(simnet.Standard), s.owner.Connect(mayDoAnything)

	username := s.newAddress(s.owner)
	var received struct{ PR, Verify string }
	check(t, s.agent.Must("request_address_invoice", e2e.Args{"username": username, "amount": 1000}).Decode(&received))
	s.usual = e2e.Args{
		"username": username, "walletId": s.wallet.ID, "id": s.agent.ConnectionID, "accountId": accountID(s.in.Owner()),
		"bolt11": received.PR, "paymentHash": received.Verify[strings.LastIndexByte(received.Verify, '/')+1:],
		"address": s.in.Shop.Address(), "amountSats": 1, "amount": 1000, "operationId": "list_wallets", "name": "Wallet",
		"connectionString": s.wallet.URI,
	}
	s.usual["paidHash"] = s.getPaid(s.agent)
	// A small instance still fills a page of each list.
	for range scenePayments {
		s.usual["paymentId"] = s.pay(s.agent, "SUCCEEDED").PaymentID
		s.in.Owner()
	}
	return s
}

func (s *scene) server() e2e.Server { return s.in.Servers()[0] }

func (s *scene) cpuTime() time.Duration { return cpuTime(s.t, s.pids(s.server())...) }

func newName() string { return "n" + strings.ToLower(rand.Text()[:12]) }

func accountID(owner *e2e.Owner) string {
	var account struct{ ID string }
	owner.Call(http.MethodGet, "/api/account", nil, &account)
	return account.ID
}

func (s *scene) newAddress(owner *e2e.Owner) string {
	username := newName()
	owner.Call(http.MethodPost, "/api/lightning-addresses", e2e.Args{"username": username}, nil)
	return username
}

func newEmail() string { return newName() + "@example.com" }

// requestEmail returns the code that would confirm a new address.
func (s *scene) requestEmail(owner *e2e.Owner) string {
	owner.SignIn()
	owner.Call(http.MethodPost, "/api/account/email", e2e.Args{"email": newEmail()}, nil)
	return script.Code(s.in.CodeMail()[0].Text)
}

func (s *scene) verifyEmail(owner *e2e.Owner) {
	owner.Call(http.MethodPost, "/api/account/email/confirm", e2e.Args{"code": s.requestEmail(owner)}, nil)
}

// newOwner has a wallet, and none of the account's limits used up.
func (s *scene) newOwner() (*e2e.Owner, *e2e.Wallet) {
	owner := s.in.Owner()
	return owner, owner.NewWallet(simnet.Standard)
}

func (s *scene) pay(agent *e2e.Agent, outcome string) e2e.Result {
	return agent.Want(outcome, agent.Pay(s.in.World.Invoice(1).Text))
}

// unresolved makes an account with one payment that is UNKNOWN or AWAITING_APPROVAL.
func (s *scene) unresolved(status string) (*e2e.Owner, e2e.Result) {
	owner, agent := s.agentWithOutcome(status)
	return owner, s.pay(agent, status)
}

// agentWithOutcome makes an agent whose payments all end in status.
func (s *scene) agentWithOutcome(status string) (*e2e.Owner, *e2e.Agent) {
	owner, wallet := s.newOwner()
	if status == "UNKNOWN" {
		wallet.SetFaults(simnet.Faults{ErrorCode: "INTERNAL"})
		return owner, owner.Connect(e2e.Consent{})
	}
	return owner, owner.Connect(e2e.Consent{ApproveAboveSats: new(int64(0))})
}

// request is one call, ready to send.
type request struct {
	method, path string
	body         any
	headers      []string
}

func withToken(agent *e2e.Agent) []string { return []string{"Authorization", "Bearer " + agent.Token} }

// withCookie signs in anew, so that the cookie is fresh.
func (s *scene) withCookie(owner *e2e.Owner) []string {
	owner.SignIn()
	endpoint, _ := url.Parse(s.in.URL)
	return []string{"Cookie", owner.Script.Client.Jar.Cookies(endpoint)[0].String()}
}

// send fails the run on any answer but a success, which would cost less.
func (s *scene) send(r request) time.Duration {
	browser := script.Browser{Endpoint: s.in.URL, Client: s.direct}
	started := time.Now()
	response, err := browser.Do(s.t.Context(), r.method, "http://"+s.server().Address()+r.path, r.body, r.headers...)
	took := time.Since(started)
	if err != nil || failed(response) {
		s.t.Errorf("%s %s: %.400s %v", r.method, r.path, response, err)
	}
	return took
}

func failed(r *e2e.Response) bool {
	if r.Status >= http.StatusMultipleChoices {
		to := r.Header.Get("Location") // Consent and linking a wallet end in a redirect.
		return !strings.Contains(to, "code=") && !strings.HasPrefix(to, "/wallet/wallets/wal_")
	}
	return strings.Contains(r.Body, `"error":{"code"`) || strings.Contains(r.Body, `"status":"ERROR"`)
}

// cost is what one call of a kind takes.
type cost struct{ cpu, p50, p99 time.Duration }

// prepare makes every request first, so that none of the set-up is measured.
func (s *scene) prepare(kind scenario, count int) []request {
	next := kind.requests(s)
	requests := make([]request, count)
	for i := range requests {
		requests[i] = next()
	}
	return requests
}

func warmUpFor(count int) int { return max(count/10, 2) }

func (s *scene) measure(kind scenario, count, callers int) cost {
	warmUp := warmUpFor(count)
	requests := s.prepare(kind, warmUp+count)
	run := func(requests []request) []time.Duration {
		took := make([]time.Duration, len(requests))
		e2e.Together(callers, func(caller int) (_ struct{}) {
			for i := caller; i < len(requests); i += callers {
				took[i] = s.send(requests[i])
			}
			return
		})
		return took
	}
	run(requests[:warmUp])
	before := s.cpuTime()
	took := run(requests[warmUp:])
	return cost{(s.cpuTime() - before) / time.Duration(count), percentile(took, 50), percentile(took, 99)}
}
