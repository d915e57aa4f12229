package e2e

import (
	"bytes"
	"log"
	"net/http"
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
	"github.com/satchel-mcp/satchel/local/sandbox/sandboxtest"
	"github.com/satchel-mcp/satchel/local/sandbox/shop"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

const (
	// Patience is how long Eventually waits: long, for a loaded machine.
	Patience = 60 * time.Second

	unlimited     = 1_000_000
	shownLogBytes = 4 << 10
)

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

// Shop is a lightning address and an L402 API on a host of their own.
type Shop struct {
	*shop.Shop
	intercept atomic.Pointer[Interceptor]
}

// Interceptor answers a request itself, or passes it on to next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Intercept puts a function in front of the shop.
func (s *Shop) Intercept(interceptor Interceptor) { s.intercept.Store(&interceptor) }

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
func Sandbox(c *app.Config) { c.Live, c.AllowHost = false, nil }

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

func (in *Instance) openShop() (host string) {
	in.Shop = &Shop{Shop: &shop.Shop{Network: in.World.Network}}
	storefront := in.Shop.Handler()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := in.Shop.intercept.Load(); intercept != nil {
			(*intercept)(w, r, storefront)
		} else {
			storefront.ServeHTTP(w, r)
		}
	}))
	host = server.Listener.Addr().String()
	in.Shop.Origin = "http://" + host
	server.Start()
	in.t.Cleanup(server.Close)
	return host
}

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

// Log returns all that the servers have printed.
func (in *Instance) Log() string { return in.log.String() }

// reviewLog makes every test a check that nothing panics or logs a wallet's secret.
func (in *Instance) reviewLog() {
	printed := in.Log()
	for _, sign := range []string{"panic", "secret="} {
		if at := strings.Index(printed, sign); at >= 0 {
			in.t.Errorf("the log has %q: %.2000s", sign, printed[at:])
		}
	}
	if in.t.Failed() {
		notable := strings.Join(slices.DeleteFunc(strings.Split(printed, "\n"), func(line string) bool {
			return strings.Contains(line, `"level":"INFO"`)
		}), "\n")
		in.t.Logf("the end of the log, without INFO:\n%s", notable[max(0, len(notable)-shownLogBytes):])
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// Eventually polls until done reports true, and fails the test after Patience.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline, pause := time.Now().Add(Patience), time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Together runs do count times at once, and returns the results in order.
func Together[T any](count int, do func(i int) T) []T {
	results := make([]T, count)
	var running sync.WaitGroup
	for i := range results {
		running.Go(func() { results[i] = do(i) })
	}
	running.Wait()
	return results
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
