//go:build unix

package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/server"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// servedFrom runs an instance on the store and the key file that storage names
// at the time of each start, as `satchel serve` would, but on the test's clock.
func servedFrom(storage *app.Storage) e2e.Target {
	return e2e.Target{Name: "files", Deploy: func(t testing.TB, setup e2e.Setup) func() e2e.Server {
		return func() e2e.Server {
			setup.Config.Storage, setup.Adapters.Log = *storage, edge.NewLogger(setup.Log, slog.LevelInfo)
			running, err := server.Start(context.Background(), server.Options{Config: setup.Config, Adapters: setup.Adapters})
			check(t, err)
			t.Cleanup(func() { check(t, running.Close()) })
			return &e2e.LocalServer{Server: running, Store: new(storetest.Faulty)}
		}
	}}
}

func TestARestoreKeepsTheLedgerAndEndsEveryConnection(t *testing.T) {
	t.Parallel()
	c := newComputer(t)
	storage := app.Storage{DataDir: c.dataDir, Live: true}
	in := e2e.Start(t, servedFrom(&storage))
	owner := in.Owner()
	wallet, agent, invoice := owner.NewWallet(simnet.Standard), owner.Connect(e2e.Consent{}), in.World.Invoice(21)
	agent.Want("SUCCEEDED", agent.Pay(invoice.Text))

	file := filepath.Join(t.TempDir(), "backup.jsonl")
	c.must("backup", "--live", file)
	c.refuses("never writes over a file", "backup", "--live", file)
	check(t, os.Symlink(file+".unmounted", file+".link"))
	c.refuses("never writes over a file", "backup", "--live", file+".link")
	content, err := os.ReadFile(file)
	check(t, err)
	uri, _ := url.Parse(wallet.URI)
	for _, secret := range []string{uri.Query().Get("secret"), agent.Token, agent.RefreshToken} {
		if strings.Contains(string(content), secret) {
			t.Errorf("the backup holds %s", secret)
		}
	}
	owner.Revoke(agent) // The backup does not know of this.

	c.refuses("another Satchel process", "restore", "--live", file)
	check(t, in.Local().Close())
	c.refuses("never writes over data", "restore", "--live", file)
	storage.DataDir, storage.KeyFile = t.TempDir(), filepath.Join(c.dataDir, "live", "key.json")
	wrongKey := filepath.Join(t.TempDir(), "key.json")
	check(t, vault.File(wrongKey).Create())
	c.refuses("there is no key", "restore", "--live", "--data-dir", storage.DataDir, file)
	c.refuses("the key is not the one", "restore", "--live", "--data-dir", storage.DataDir, "--key-file", wrongKey, file)
	c.refuses("never mix", "restore", "--data-dir", storage.DataDir, "--key-file", storage.KeyFile, file)
	if said := c.must("restore", "--live", "--data-dir", storage.DataDir, "--key-file", storage.KeyFile, file); !strings.Contains(said, "connections have ended") {
		t.Errorf("restore said %q", said)
	}

	in.Crash()
	checkRestored(t, owner, agent, invoice.Text)
	if sent := wallet.Truth(invoice.PaymentHash).Requests; sent != 1 {
		t.Errorf("the wallet got %d requests", sent)
	}
}

// checkRestored expects old credentials to be dead, and the wallet and a paid invoice to be known.
func checkRestored(t *testing.T, owner *e2e.Owner, old *e2e.Agent, paidInvoice string) {
	t.Helper()
	byToken, _ := old.Post("wallet_get_balance", nil)
	if byCookie := owner.Do(http.MethodGet, "/api/oauth/grants", nil); byToken.Status != http.StatusUnauthorized || byCookie.Status != http.StatusUnauthorized {
		t.Errorf("the old token got %s, and the old cookie %s", byToken, byCookie)
	}
	agent := owner.Connect(e2e.Consent{})
	agent.Must("wallet_get_balance", nil)
	if repeat := agent.Pay(paidInvoice); !repeat.AlreadyPaid || len(grantsOf(owner)) != 1 {
		t.Errorf("a repeat got %s, with the connections %v", repeat, grantsOf(owner))
	}
}

func TestEndConnectionsRevokesEveryToken(t *testing.T) {
	t.Parallel()
	c := newComputer(t)
	in := e2e.Start(t, servedFrom(&app.Storage{DataDir: c.dataDir, Live: true}))
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent, invoice := owner.Connect(e2e.Consent{}), in.World.Invoice(21)
	agent.Want("SUCCEEDED", agent.Pay(invoice.Text))
	check(t, in.Local().Close())
	c.must("admin", "end-connections", "--live")
	in.Crash()
	checkRestored(t, owner, agent, invoice.Text)
}

func TestOnlyTheHolderOfTheDataFolderGetsABackup(t *testing.T) {
	t.Parallel()
	c := newComputer(t)
	in := e2e.Start(t, servedFrom(&app.Storage{DataDir: c.dataDir, Live: true}))
	text, err := os.ReadFile(filepath.Join(c.dataDir, "live", "running.json"))
	check(t, err)
	var control struct{ Addr, Password string }
	check(t, json.Unmarshal(text, &control))
	for credentials, want := range map[string]int{"": 404, "satchel:@": 404, "satchel:guess@": 404, "satchel:" + control.Password + "@": 200} {
		if got := in.Do(http.MethodGet, "http://"+credentials+control.Addr+"/backup", nil); got.Status != want {
			t.Errorf("with %q: %d", credentials, got.Status)
		}
	}
}

func TestKeysRotateLosesNoConnectionAndRetireFollows(t *testing.T) {
	t.Parallel()
	c := newComputer(t)
	in := e2e.Start(t, servedFrom(&app.Storage{DataDir: c.dataDir, Live: true}), func(c *app.Config) { c.ReconcileEvery = time.Hour })
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	owner.Call(http.MethodPost, "/api/webhooks", e2e.Args{"url": in.Shop.ForecastURL(), "events": []string{"invoice.paid"}}, nil)
	pushKey, err := in.Local().App.Notify.PushKey(t.Context())
	check(t, err)
	agent := c.connected(claude, owner.Script, e2e.Consent{})
	forecast := e2e.Args{"url": in.Shop.ForecastURL(), "maxSats": 100}
	bought := agent.call("l402_fetch", forecast)
	aMinutePasses := func() {
		in.Advance(time.Minute)
		_, err := in.Local().App.Reconcile(t.Context())
		check(t, err)
		owner.Call(http.MethodGet, "/api/oauth/grants", nil, nil)
		agent.want("balanceSats", agent.call("wallet_get_balance", nil))
	}

	c.must("keys", "rotate", "--live")
	c.refuses("no key is older", "keys", "retire", "--live")
	// The command runs on the real clock, so its five minutes pass in the file.
	keyFile := filepath.Join(c.dataDir, "live", "key.json")
	rotated, err := os.ReadFile(keyFile)
	check(t, err)
	var fields map[string]string
	check(t, json.Unmarshal(rotated, &fields))
	fields["key2From"] = time.Now().Add(-time.Second).Format(time.RFC3339)
	tookOver, _ := json.Marshal(fields)
	check(t, os.WriteFile(keyFile, tookOver, 0o600))
	c.refuses("still sealed with an older key", "keys", "retire", "--live", "--leaked")

	for range 4 {
		aMinutePasses()
	}
	// Its access token expires, so it refreshes with a token of the old key.
	in.Advance(time.Hour)
	aMinutePasses()
	c.refuses("add --leaked", "keys", "retire", "--live")
	c.must("keys", "retire", "--live", "--leaked")
	if left, _ := os.ReadFile(keyFile); strings.Contains(string(left), fields["key1"]) {
		t.Fatalf("the old key is still there")
	}

	check(t, in.Local().Close())
	in.Crash()
	if oldCookie := owner.Do(http.MethodGet, "/api/oauth/grants", nil); oldCookie.Status != http.StatusUnauthorized {
		t.Errorf("a cookie of the retired key got %s", oldCookie)
	}
	agent.want("balanceSats", agent.call("wallet_get_balance", nil))
	if again := agent.call("l402_fetch", forecast); again.HTTPStatus != http.StatusOK || again.Payment.PaymentID != bought.Payment.PaymentID {
		t.Errorf("what was bought under the old key: %s", again)
	}
	owner.SignIn()
	if page := owner.Do(http.MethodGet, "/wallet/notifications", nil); !strings.Contains(page.Body, pushKey) || !strings.Contains(page.Body, in.Shop.ForecastURL()) {
		t.Errorf("the push key or the webhook did not open: %s", page)
	}
}

func TestAdminClaimWorksOnceWhileTheInstanceRuns(t *testing.T) {
	t.Parallel()
	c := newComputer(t)
	in := e2e.Start(t, servedFrom(&app.Storage{DataDir: c.dataDir, Live: true}))
	link, err := url.Parse(c.must("admin", "claim", "--live"))
	check(t, err)
	if !strings.HasPrefix(link.String(), in.URL+"/") {
		t.Fatalf("the link is %s", link)
	}
	for _, want := range []int{http.StatusOK, http.StatusForbidden} {
		owner := in.Owner()
		owner.Do(http.MethodPost, "/api/sign-in", e2e.Args{"ticket": link.Query().Get("ticket")}, "Authorization", owner.Script.NIP98(http.MethodPost, "/api/sign-in"))
		if page := owner.Do(http.MethodGet, "/admin/settings", nil); page.Status != want {
			t.Errorf("the settings page: %d, want %d", page.Status, want)
		}
	}
}

func TestTheKeyCanLiveInSecretsManager(t *testing.T) {
	t.Parallel()
	var secret atomic.Value
	secret.Store(string(vault.Generate().Text()))
	manager := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ SecretID, SecretString string }
		if _ = json.NewDecoder(r.Body).Decode(&asked); asked.SecretID != "satchel-key" {
			http.Error(w, `{"__type":"ResourceNotFoundException"}`, http.StatusBadRequest)
			return
		}
		if asked.SecretString != "" {
			secret.Store(asked.SecretString)
		}
		_ = json.NewEncoder(w).Encode(e2e.Args{"SecretString": secret.Load()})
	}))
	t.Cleanup(manager.Close)
	c := newComputer(t)
	c.env = append(c.env, "SATCHEL_LIVE=true", "SATCHEL_KEY_SECRET=satchel-key", "AWS_ENDPOINT_URL="+manager.URL,
		"AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true")

	c.refuses("read the key at mistyped", "serve", "--addr", "127.0.0.1:0", "--key-secret", "mistyped")
	c.serve()
	c.must("keys", "rotate")
	if _, err := os.Stat(filepath.Join(c.dataDir, "live", "key.json")); err == nil || !strings.Contains(secret.Load().(string), "key2From") {
		t.Error("a key file was made, or the secret was not rotated")
	}
}
