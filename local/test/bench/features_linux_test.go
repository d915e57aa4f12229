package bench

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/transport/api"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// variant is an operation with the arguments or the set-up that bring a feature into play.
type variant struct {
	operation, feature string
	setUp              func(*scene) nextCall
}

// nextCall returns who calls, and the arguments that differ from the usual. A nil one is left out.
type nextCall func() (*e2e.Agent, e2e.Args)

// by is a set-up in which one agent always gives the same arguments.
func by(caller func(*scene) *e2e.Agent, args e2e.Args) func(*scene) nextCall {
	return func(s *scene) nextCall {
		agent := caller(s)
		return func() (*e2e.Agent, e2e.Args) { return agent, args }
	}
}

func usualAgent(s *scene) *e2e.Agent { return s.agent }

func newAgent(s *scene) *e2e.Agent {
	owner, _ := s.newOwner()
	return owner.Connect(e2e.Consent{})
}

// buying takes a new agent each time, since the shop honours any credential that an app has bought.
func buying(query string) func(*scene) nextCall {
	return func(s *scene) nextCall {
		return func() (*e2e.Agent, e2e.Args) {
			return newAgent(s), e2e.Args{"url": s.in.Shop.ForecastURL() + "?" + query}
		}
	}
}

func agentKey(more e2e.Args) func(*scene) *e2e.Agent {
	return func(s *scene) *e2e.Agent {
		args := e2e.Args{"name": newName(), "scopes": []string{"read", "spend"}, "dailyLimitSats": 100_000}
		maps.Copy(args, more)
		return s.owner.CreateKey(args)
	}
}

// afterOwner makes an agent whose owner has first made one call.
func afterOwner(method, path string, body func(*scene) e2e.Args) func(*scene) *e2e.Agent {
	return func(s *scene) *e2e.Agent {
		owner, _ := s.newOwner()
		owner.Call(method, path, body(s), nil)
		return owner.Connect(e2e.Consent{})
	}
}

var (
	longLimits   = agentKey(e2e.Args{"weeklyLimitSats": 200_000, "monthlyLimitSats": 300_000})
	withCurrency = afterOwner(http.MethodPut, "/api/account/currency", func(*scene) e2e.Args { return e2e.Args{"currency": "USD"} })
	withWebhook  = afterOwner(http.MethodPost, "/api/webhooks", func(s *scene) e2e.Args { return e2e.Args{"url": s.in.Shop.Origin + webhookPath} })
	aCent        = e2e.Args{"amountSats": nil, "fiatAmount": "0.01", "currency": "USD"}
	lastMonth    = e2e.Args{"from": time.Now().Add(-historyLength).UTC().Truncate(time.Hour).Format(time.RFC3339)}
)

var variants = []variant{
	{"wallet_get_balance", "by agent key", by(agentKey(nil), nil)},
	{"wallet_pay_invoice", "by agent key", by(agentKey(nil), nil)},
	{"wallet_pay_invoice", "under long limits", by(longLimits, nil)},
	{"wallet_get_policies", "under long limits", by(longLimits, nil)},
	{"wallet_list_payments", "with a month's totals", by(usualAgent, lastMonth)},
	{"wallet_list_invoices", "with a month's totals", by(usualAgent, lastMonth)},
	{"wallet_list_invoices", "by reference", by(usualAgent, e2e.Args{"reference": paidReference})},
	{"wallet_get_balance", "with a currency", by(withCurrency, nil)},
	{"wallet_pay_invoice", "with a currency", by(withCurrency, nil)},
	{"wallet_send", "in fiat", by(withCurrency, aCent)},
	{"wallet_make_invoice", "in fiat", by(withCurrency, aCent)},
	{"wallet_pay_invoice", "with a webhook", by(withWebhook, nil)},
	{"wallet_payment_status", "waiting, and resolved", by(usualAgent, e2e.Args{"waitSeconds": 25})},
	{"wallet_lookup_invoice", "waiting, and just paid", func(s *scene) nextCall {
		return func() (*e2e.Agent, e2e.Args) {
			agent := newAgent(s) // A wallet is asked for news only so often.
			return agent, e2e.Args{"paymentHash": s.getPaid(agent), "waitSeconds": 25}
		}
	}},
	{"l402_fetch", "buying a line", buying("line")},
	{"l402_fetch", "buying 1 MiB", buying(largeQuery)},
	{"l402_fetch", "reading kept content", func(s *scene) nextCall {
		return by(usualAgent, e2e.Args{"url": nil, "maxSats": nil, "contentId": s.buyLarge(), "offset": largeBytes / 2})(s)
	}},
}

func (v variant) through(name string, build func(*api.Operation, e2e.Args, []string) request) scenario {
	op := registry.Operation(v.operation)
	return scenario{name + ", " + v.feature, func(s *scene) func() request {
		next := v.setUp(s)
		return func() request {
			agent, changes := next()
			args, _ := s.argumentsFor(op)
			maps.Copy(args, changes)
			maps.DeleteFunc(args, func(_ string, value any) bool { return value == nil })
			return build(op, args, withToken(agent))
		}
	}}
}

// features gives each variant as a tool and through REST, and the download of kept content.
func features() (scenarios []scenario) {
	for _, v := range variants {
		op := registry.Operation(v.operation)
		scenarios = append(scenarios, v.through(op.ID, toolCall), v.through(op.Route, restCall))
	}
	return append(scenarios, repeated("page /wallet/notifications/{id}", func(s *scene) request {
		args, owner := s.argumentsFor(registry.Operation("retry_webhook_delivery"))
		return request{http.MethodGet, fillPath("/wallet/notifications/{id}", args), nil, s.withCookie(owner)}
	}), singleUse("form /wallet/notifications/devices", func(s *scene) request {
		sub, _ := s.pushService.Subscribe()
		return posted("/wallet/notifications/devices", url.Values{"endpoint": {sub.Endpoint}, "p256dh": {sub.P256dh}, "auth": {sub.Auth}}, s.withCookie(s.in.Owner()))
	}), repeated("download of 1 MiB kept", func(s *scene) request {
		return request{http.MethodGet, "/wallet/content/" + s.buyLarge(), nil, s.withCookie(s.owner)}
	}))
}

const (
	webhookPath   = "/webhook"
	largeQuery    = "large"
	largeBytes    = 1 << 20
	paidReference = "order-1"
)

// serveExtras makes the shop a webhook's receiver too, and the seller of a large text.
func serveExtras(w http.ResponseWriter, r *http.Request, shop http.Handler) {
	switch {
	case r.URL.Path == webhookPath:
	case strings.HasPrefix(r.URL.RawQuery, largeQuery):
		answer := httptest.NewRecorder()
		shop.ServeHTTP(answer, r)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		if answer.Code == http.StatusOK {
			_, _ = fmt.Fprint(w, strings.Repeat("sunshine", largeBytes/8))
		}
	default:
		shop.ServeHTTP(w, r)
	}
}

// buyLarge returns the ID of the kept content.
func (s *scene) buyLarge() string {
	var bought struct {
		ContentID string
		SizeBytes int
	}
	check(s.t, s.agent.Must("l402_fetch", e2e.Args{"url": s.in.Shop.ForecastURL() + "?" + largeQuery + newName(), "maxSats": 100}).Decode(&bought))
	if bought.SizeBytes != largeBytes {
		s.t.Fatalf("%d bytes were kept", bought.SizeBytes)
	}
	return bought.ContentID
}

// getPaid has a new invoice paid, and returns its hash.
func (s *scene) getPaid(agent *e2e.Agent) string {
	var made struct{ Bolt11, PaymentHash string }
	check(s.t, agent.Must("wallet_make_invoice", e2e.Args{"amountSats": 1, "reference": paidReference}).Decode(&made))
	_, err := s.in.World.PayIn(made.Bolt11)
	check(s.t, err)
	return made.PaymentHash
}
