package app_test

import (
	"errors"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr/nip19"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestDefaults(t *testing.T) {
	c, err := app.DefaultConfig().Checked()
	if err != nil || c.Endpoint != "http://localhost:8080" || !c.Sandbox() || c.RegistrationRule().Closed ||
		c.RateLimit != 300 || c.RateLimitAnonymous != 60 || c.PaymentWait != 25*time.Second || c.ReconcileEvery != time.Minute {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestConfigFromEnv(t *testing.T) {
	admin := nostrkey.Generate().Public()
	npub, _ := nip19.EncodePublicKey(admin)
	for name, value := range map[string]string{
		"ENDPOINT": " HTTPS://Pay.Example.com:443/ ", "ADMIN": npub, "REGISTRATION": "Closed", "ALLOW_HOST": "a:1,b",
		"DYNAMODB_TABLE": "table", "SMTP_URL": "", "RATE_LIMIT": "", "RATE_LIMIT_ANONYMOUS": "7", "PAYMENT_WAIT": "2s",
	} {
		t.Setenv("SATCHEL_"+name, value)
	}
	c, err := app.ConfigFromEnv()
	if err == nil {
		c, err = c.Checked()
	}
	if err != nil || c.Endpoint != "https://pay.example.com" || c.Admin != admin || !c.RegistrationRule().Closed || c.Sandbox() || c.DynamoDBTable != "table" ||
		!slices.Equal(c.AllowHost, []string{"a:1", "b"}) || c.RateLimit != 300 || c.RateLimitAnonymous != 7 || c.PaymentWait != 2*time.Second {
		t.Errorf("%+v, %v", c, err)
	}
	t.Setenv("SATCHEL_RATE_LIMIT", "many")
	if _, err := app.ConfigFromEnv(); err == nil || !strings.Contains(err.Error(), "SATCHEL_RATE_LIMIT") {
		t.Errorf("a bad number gave %v", err)
	}
}

func TestPathsAsAFileOfVariablesGivesThem(t *testing.T) {
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"DATA_DIR": "~/satchel \r", "KEY_FILE": "\r", "LIVE": "true\r", "RATE_LIMIT": "7\r"} {
		t.Setenv("SATCHEL_"+name, value)
	}
	if c, err := app.ConfigFromEnv(); err != nil || c.DataDir != filepath.Join(me.HomeDir, "satchel") || c.KeyFile != "" || c.RateLimit != 7 {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestTheEndpointDefaultsToAnAddressThatOpens(t *testing.T) {
	for addr, want := range map[string]string{":81": "http://localhost:81", "0.0.0.0:80": "http://localhost", "[::1]:81": "http://[::1]:81"} {
		c := app.DefaultConfig()
		c.Addr = addr
		if c, err := c.Checked(); err != nil || c.Endpoint != want {
			t.Errorf("%s: %s, %v", addr, c.Endpoint, err)
		}
	}
}

func TestABadSettingSaysWhatToDo(t *testing.T) {
	nsec, _ := nip19.EncodePrivateKey(nostrkey.Generate().Reveal())
	for want, spoil := range map[string]func(*app.Config){
		"--addr (SATCHEL_ADDR): give a host and a port": func(c *app.Config) { c.Addr = "8080" },
		"give a URL that starts with https://":          func(c *app.Config) { c.Endpoint = "pay.example.com" },
		"as in https://pay.example.com:":                func(c *app.Config) { c.Endpoint = "https://pay.example.com/api/mcp" },
		`"nginx" is not an IP address`:                  func(c *app.Config) { c.TrustedProxy = []string{"::1", "10.0.0.0/8", "nginx"} },
		"is a secret key":                               func(c *app.Config) { c.Admin = nsec },
		"give open or closed":                           func(c *app.Config) { c.Registration = "invite" },
		"SATCHEL_RATE_LIMIT)":                           func(c *app.Config) { c.RateLimit = 0 },
		"SATCHEL_RATE_LIMIT_ANONYMOUS)":                 func(c *app.Config) { c.RateLimitAnonymous = -1 },
		"at most 25s":                                   func(c *app.Config) { c.PaymentWait = time.Minute },
		"--reconcile-every":                             func(c *app.Config) { c.ReconcileEvery = 0 },
		"--mail-from":                                   func(c *app.Config) { c.SMTPURL = "smtp://localhost" },
		"NAME is coinbase":                              func(c *app.Config) { c.PriceSource = []string{"https://prices.example"} },
		"only the origin of mempool":                    func(c *app.Config) { c.PriceSource = []string{"mempool=https://prices.example/api"} },
		"kraken is given twice":                         func(c *app.Config) { c.PriceSource = []string{"kraken=https://a.example", "Kraken=https://b.example"} },
		"give debug, info":                              func(c *app.Config) { c.LogLevel = "loud" },
	} {
		c := app.DefaultConfig()
		spoil(&c)
		if _, err := c.Checked(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), nsec) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want only %q", err, want)
		}
	}
}

func TestPriceSourcesReplaceTheDefaultSet(t *testing.T) {
	for _, c := range []struct {
		live  bool
		given []string
		want  []price.Source
	}{
		{false, nil, nil},
		{true, nil, price.DefaultSources()},
		{true, []string{" Mempool=https://Prices.example/"}, []price.Source{{Name: "mempool", Origin: "https://prices.example"}}},
	} {
		config := app.DefaultConfig()
		config.Live, config.PriceSource = c.live, c.given
		a, err := app.New(t.Context(), config, app.Adapters{Store: storetest.NewMemory(), Keys: vault.Generate()})
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(a.Prices.Sources, c.want) {
			t.Errorf("%+v: got %v", c, a.Prices.Sources)
		}
	}
}

func TestAStoreKeepsToItsKeyAndMode(t *testing.T) {
	sandbox, live := app.DefaultConfig(), app.DefaultConfig()
	live.Live = true
	for first, other := range map[*app.Config]*app.Config{&sandbox: &live, &live: &sandbox} {
		adapters := app.Adapters{Store: storetest.NewMemory(), Keys: vault.Generate()}
		start := func(c *app.Config, adapters app.Adapters) error {
			_, err := app.New(t.Context(), *c, adapters)
			return err
		}
		if err := start(first, adapters); err != nil {
			t.Fatal(err)
		}
		if err := start(other, adapters); err == nil || !strings.Contains(err.Error(), "never mix") {
			t.Errorf("the other mode: %v", err)
		}
		if err := start(first, app.Adapters{Store: adapters.Store, Keys: vault.Generate()}); !errors.Is(err, app.ErrWrongKey) {
			t.Errorf("another key: %v", err)
		}
		if err := start(first, adapters); err != nil {
			t.Errorf("the right key again: %v", err)
		}
	}
}

func TestRegistrationStartsOpenOnlyOnLoopback(t *testing.T) {
	for _, c := range []struct {
		addr, endpoint, flag string
		want                 settings.Registration
	}{
		{"localhost:8080", "", "", settings.Registration{}},
		{"[::1]:8080", "http://127.0.0.1:9000", "", settings.Registration{}},
		{":8080", "", "", settings.Registration{Closed: true}},
		{"localhost:8080", "https://pay.example.com", "", settings.Registration{Closed: true}},
		{"localhost:8080", "https://pay.example.com", "open", settings.Registration{Fixed: true}},
		{"localhost:8080", "", "closed", settings.Registration{Closed: true, Fixed: true}},
	} {
		config := app.DefaultConfig()
		config.Addr, config.Endpoint, config.Registration = c.addr, c.endpoint, c.flag
		if config, err := config.Checked(); err != nil || config.RegistrationRule() != c.want {
			t.Errorf("%+v: got %+v (%v)", c, config.RegistrationRule(), err)
		}
	}
}
