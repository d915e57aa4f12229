package e2e

import (
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/local/sandbox"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

const unlimited = 1_000_000

// Instance is a live Satchel with a simulated world around it. Its URL is a
// front that passes requests to its servers in turn, so it outlasts each of them.
type Instance struct {
	URL string
	// World's relay and Shop may be reached by the instance. Its chain is mainnet.
	World *sandboxtest.World
	Shop  *Shop
	// Outbox has the mail of a target in process, on Lambda or WithSMTP.
	Outbox *sandbox.Outbox

	t      testing.TB
	target Target
	start  func() Server
	ahead  atomic.Int64
	log    lockedBuffer

	mu      sync.Mutex
	servers []Server
	turn    int
}

// Start runs an instance with one server until the test ends. It has the default
// settings but no rate limits to speak of, and then whatever configure changes.
func Start(t testing.TB, target Target, configure ...func(*app.Config)) *Instance {
	t.Helper()
	in := &Instance{t: t, target: target, Outbox: new(sandbox.Outbox)}
	t.Cleanup(in.reviewLog)
	in.World = sandboxtest.New(t, simnet.Config{Chain: bolt11.Mainnet, Now: in.Now})
	shopHost := in.openShop()

	front := httptest.NewServer(Proxy(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", in.nextAddress(), r.In.URL.RawQuery
			r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
		},
		ErrorLog: log.New(&in.log, "front: ", 0),
	}))
	t.Cleanup(front.Close)
	in.URL = front.URL

	config := app.DefaultConfig()
	config.Live, config.Addr, config.Endpoint = true, "127.0.0.1:0", in.URL
	config.AllowHost = []string{in.World.Relay.Host, shopHost}
	config.PriceSource = []string{"coinbase=http://" + shopHost} // It has no prices, and keeps the default sources out.
	config.RateLimit, config.RateLimitAnonymous = unlimited, unlimited
	for _, change := range configure {
		change(&config)
	}
	if config.Endpoint == onLocalhost(in.URL) {
		in.URL = config.Endpoint
	}
	in.start = target.Deploy(t, Setup{Config: config, Adapters: app.Adapters{Now: in.Now, Mail: in.Outbox}, Log: &in.log})
	in.AddServer()
	return in
}

// Sandbox makes Start run a sandbox. It has a world of its own, and reaches no other.
func Sandbox(c *app.Config) { c.Live, c.AllowHost, c.PriceSource = false, nil, nil }

// OnLocalhost gives the instance a name in place of an IP address, as passkeys need.
func OnLocalhost(c *app.Config) { c.Endpoint = onLocalhost(c.Endpoint) }

func onLocalhost(url string) string { return strings.Replace(url, "127.0.0.1", "localhost", 1) }

// AllowHost lets the instance reach more loopback servers.
func AllowHost(hosts ...string) func(*app.Config) {
	return func(c *app.Config) { c.AllowHost = append(c.AllowHost, hosts...) }
}

// Impatient makes calls give up on a silent wallet within a second, and the
// reconciler follow soon after. On a loaded machine any payment may then be UNKNOWN at first.
func Impatient(c *app.Config) { c.PaymentWait, c.ReconcileEvery = time.Second, 250*time.Millisecond }

// AddServer starts one more server on the same store.
func (in *Instance) AddServer() Server {
	in.t.Helper()
	server := in.start()
	in.t.Cleanup(server.Kill)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.servers = append(in.servers, server)
	return server
}

// Servers returns the running servers, oldest first.
func (in *Instance) Servers() []Server {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.servers)
}

// Local returns the oldest server of a target in process, and so its App.
func (in *Instance) Local() *LocalServer {
	in.t.Helper()
	local, ok := in.Servers()[0].(*LocalServer)
	if !ok {
		in.t.Fatalf("%s does not run in process", in.target.Name)
	}
	return local
}

// Crash kills the oldest server and starts another in its place.
func (in *Instance) Crash() {
	in.t.Helper()
	in.mu.Lock()
	oldest := in.servers[0]
	in.servers = in.servers[1:]
	in.mu.Unlock()
	oldest.Kill()
	in.AddServer()
}

// nextAddress is empty while no server runs, and the front then answers 502.
func (in *Instance) nextAddress() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.servers) == 0 {
		return ""
	}
	in.turn++
	return in.servers[in.turn%len(in.servers)].Address()
}

// Now is the time for the instance, its world and its owners.
func (in *Instance) Now() time.Time { return time.Now().Add(time.Duration(in.ahead.Load())) }

// Advance moves the clock of a target in process. Timers still run in real time.
func (in *Instance) Advance(d time.Duration) {
	in.t.Helper()
	in.Local()
	in.ahead.Add(int64(d))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
