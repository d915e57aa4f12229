package app

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/mail"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
)

// EnvPrefix starts the variable that stands for each flag, as in SATCHEL_RATE_LIMIT.
const EnvPrefix = "SATCHEL"

// maxPaymentWait leaves time within a request's deadline to record the outcome.
const maxPaymentWait = 25 * time.Second

// Config is an instance's settings: the flags of `satchel serve`, and the
// variables of the Lambdas.
type Config struct {
	Addr         string   `default:"localhost:8080" placeholder:"HOST:PORT" help:"Listen address (default: ${default})."`
	Endpoint     string   `placeholder:"URL" help:"Canonical public URL (default: http:// and the address). Changing it ends all tokens."`
	TrustedProxy []string `placeholder:"NETWORK" help:"Address or network, such as 10.0.0.0/8, whose X-Forwarded-For is believed. Repeatable."`

	Storage `embed:""`

	Admin        string   `placeholder:"NPUB" help:"Nostr public key, npub or hex, of the administrator."`
	Registration string   `placeholder:"open|closed" help:"Fixes whether anyone may make an account. Without it, an administrator chooses in the settings, and it starts closed unless the instance is on loopback."`
	AllowHost    []string `placeholder:"HOST[:PORT]" help:"A private host that outgoing calls may reach, also by plain ws: or http:. Repeatable."`
	PriceSource  []string `placeholder:"NAME=URL" help:"Origin of a bitcoin price source: coinbase, kraken, mempool or bitstamp. Repeatable, and replaces the default set."`

	RateLimit          int           `default:"300" help:"Requests a minute for each account's tokens."`
	RateLimitAnonymous int           `default:"60" help:"Anonymous requests a minute from each IP address."`
	PaymentWait        time.Duration `default:"25s" help:"How long a call waits for the wallet."`
	ReconcileEvery     time.Duration `default:"1m" help:"Reconciler interval, and the age at which it first checks a payment."`

	SMTPURL  string `name:"smtp-url" placeholder:"URL" help:"Mail server for approval codes: smtp://user:password@host:587 or smtps://…:465."`
	MailFrom string `placeholder:"ADDRESS" help:"Sender of that mail."`
	LogLevel string `default:"info" placeholder:"LEVEL" help:"Least level to log: debug, info, warn or error (default: ${default})."`
}

// Storage says where an instance keeps its records and its key.
type Storage struct {
	DataDir       string `type:"path" default:"" placeholder:"DIR" help:"Folder for the store and the key (default: satchel in your data folder)."`
	Live          bool   `help:"Use real wallets, and the live data. Without it: the sandbox."`
	DynamoDBTable string `name:"dynamodb-table" placeholder:"NAME" help:"Use this DynamoDB table, through the usual AWS settings, in place of the embedded store. Implies --live."`
	KeyFile       string `type:"path" default:"" placeholder:"FILE" help:"The instance's key (default: key.json beside the store)."`
	KeySecret     string `placeholder:"ARN" help:"Secrets Manager secret that holds the key, in place of a file."`
}

// Sandbox reports whether wallets and money are simulated.
func (s Storage) Sandbox() bool { return !s.Live && s.DynamoDBTable == "" }

// DefaultConfig returns the settings of a bare `satchel serve`.
func DefaultConfig() Config {
	var c Config
	_ = kong.ApplyDefaults(&c) // The defaults are constants, and a test reads them.
	return c
}

// ConfigFromEnv reads the SATCHEL_* variables, as the Lambdas do.
func ConfigFromEnv() (Config, error) {
	TidyVariables()
	var c Config
	parser, err := kong.New(&c, kong.DefaultEnvars(EnvPrefix))
	if err == nil {
		_, err = parser.Parse(nil)
	}
	c.Live = true
	return c, err
}

// TidyVariables trims each SATCHEL_* variable, since a file of them may be saved
// with CRLF. An empty one means the default, which is how templates and unit
// files leave a setting out.
func TidyVariables() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		// Both calls take whatever came from the environment.
		switch value = strings.TrimSpace(value); {
		case !strings.HasPrefix(name, EnvPrefix+"_"):
		case value == "":
			_ = os.Unsetenv(name)
		default:
			_ = os.Setenv(name, value)
		}
	}
}

// RegistrationRule is for a checked Config. Unless the flag says otherwise,
// registration starts open only where no other computer can reach the instance.
func (c Config) RegistrationRule() settings.Registration {
	if c.Registration != "" {
		return settings.Registration{Closed: c.Registration == settings.Closed, Fixed: true}
	}
	host, _, _ := net.SplitHostPort(c.Addr)
	endpoint, err := url.Parse(c.Endpoint)
	return settings.Registration{Closed: err != nil || !egress.Loopback(endpoint.Hostname()) || !egress.Loopback(host)}
}

// Checked returns c in canonical form: Endpoint is an origin with no final
// slash, and Admin is hex. Its error names every setting that is wrong.
func (c Config) Checked() (Config, error) {
	var problems []error
	check := func(flag string, err error) {
		if err != nil {
			problems = append(problems, BadSetting(flag, err))
		}
	}
	require := func(flag string, ok bool, remedy string) {
		if !ok {
			check(flag, errors.New(remedy))
		}
	}

	host, port, err := net.SplitHostPort(c.Addr)
	_, portErr := strconv.ParseUint(port, 10, 16)
	require("addr", err == nil && portErr == nil, "give a host and a port, such as localhost:8080")
	if c.Endpoint == "" && portErr == nil {
		if addr, _ := netip.ParseAddr(host); host == "" || addr.IsUnspecified() {
			host = "localhost"
		}
		c.Endpoint = "http://" + net.JoinHostPort(host, port)
	}
	if c.Endpoint != "" {
		c.Endpoint, err = Origin(c.Endpoint)
		check("endpoint", err)
	}
	_, err = c.trustedNetworks()
	check("trusted-proxy", err)
	if c.Admin != "" {
		if c.Admin, err = nostrkey.ParsePublic(c.Admin); err != nil {
			check("admin", fmt.Errorf("the key %w. Give the administrator's public key, which starts with npub1", err))
		}
	}
	_, err = c.priceSources()
	check("price-source", err)
	_, err = c.Level()
	check("log-level", err)

	c.Live = !c.Sandbox()
	c.Registration = strings.ToLower(strings.TrimSpace(c.Registration))
	require("registration", c.Registration == "" || c.Registration == settings.Open || c.Registration == settings.Closed, "give open or closed")
	require("rate-limit", c.RateLimit > 0, "give a number of requests, at least 1")
	require("rate-limit-anonymous", c.RateLimitAnonymous > 0, "give a number of requests, at least 1")
	require("payment-wait", c.PaymentWait > 0 && c.PaymentWait <= maxPaymentWait, "give a time above zero and at most 25s, so that the answer leaves within 30 seconds")
	require("reconcile-every", c.ReconcileEvery > 0, "give a time above zero, such as 1m")
	if c.MailFrom != "" || c.SMTPURL != "" {
		_, err := mail.ParseAddress(c.MailFrom)
		require("mail-from", err == nil, "give the address that mail is sent from, such as satchel@example.com")
	}
	return c, errors.Join(problems...)
}

// BadSetting names a setting both ways, since either may be how it was given.
func BadSetting(flag string, cause error) error {
	return fmt.Errorf("--%s (%s_%s): %w", flag, EnvPrefix, strings.ToUpper(strings.ReplaceAll(flag, "-", "_")), cause)
}

// Origin returns the canonical form of a URL that is only a scheme and a host.
func Origin(text string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("give a URL that starts with https:// or http://, such as https://satchel.example.com")
	}
	if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return "", fmt.Errorf("give only the scheme and the host, as in %s://%s: Satchel is served from the root", u.Scheme, u.Host)
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(u.Host), defaultPort), ":"), nil
}

// Level is LogLevel, parsed.
func (c Config) Level() (level slog.Level, err error) {
	if level.UnmarshalText([]byte(c.LogLevel)) != nil {
		err = errors.New("give debug, info, warn or error")
	}
	return level, err
}

func (c Config) trustedNetworks() ([]netip.Prefix, error) {
	networks := make([]netip.Prefix, len(c.TrustedProxy))
	for i, text := range c.TrustedProxy {
		var err error
		text = strings.TrimSpace(text)
		if addr, notAddr := netip.ParseAddr(text); notAddr == nil {
			networks[i] = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
		} else if networks[i], err = netip.ParsePrefix(text); err != nil {
			return nil, fmt.Errorf("%q is not an IP address or a network such as 10.0.0.0/8", text)
		}
	}
	return networks, nil
}
