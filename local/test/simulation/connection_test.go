package simulation_test

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
)

// connectionService is the real one, on a store without faults.
func (w *world) connectionService() *connection.Service {
	return &connection.Service{Store: w.store, Tokens: token.Signer{Keys: w.keys, Endpoint: identitytest.Endpoint}, Now: time.Now}
}

func (o *owner) registerClient() {
	clients := &client.Service{Store: o.world.store, Tokens: o.world.connectionService().Tokens, Now: time.Now}
	registered, err := clients.Register(client.Metadata{
		Name: "Agent", RedirectURIs: []string{identitytest.RedirectURI}, Method: client.MethodNone,
	})
	o.world.must(err)
	o.consent = connection.Request{Client: registered.Client, RedirectURI: identitytest.RedirectURI, CodeChallenge: identitytest.Challenge}
}

// connect gives an agent a new connection, which replaces those named.
func (o *owner) connect(d dice, agent int, replace ...string) {
	w, ctx, service := o.world, context.Background(), o.world.connectionService()
	// IDs sort by the millisecond and then at random, which would make a seed's runs differ.
	time.Sleep(time.Millisecond)
	actor := o.actor()
	actor.SignInID = rand.Text()
	code, err := service.Approve(ctx, actor, o.consent, connection.Consent{Terms: randomTerms(d), Replace: replace})
	w.must(err)
	tokens, err := service.Redeem(ctx, connection.Redemption{Code: code, Verifier: identitytest.Verifier})
	w.must(err)
	claims, err := service.ReadRefresh(tokens.Refresh)
	w.must(err)
	w.oracle.connected(claims.ConnectionID, replace)

	o.mu.Lock()
	defer o.mu.Unlock()
	o.connections[agent] = claims.ConnectionID
}

func (o *owner) revoke(agent int) {
	o.world.must(o.world.connectionService().Revoke(context.Background(), o.actor(), o.connectionOf(agent)))
}

func (o *owner) connectionOf(agent int) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.connections[agent]
}

// randomTerms sets each limit that the table in limits_test.go checks.
func randomTerms(d dice) connection.Terms {
	return connection.Terms{
		Scopes: connection.AllScopes, AllWallets: true, DailyLimitSats: pick[int64](d, 1500, 5000, 20_000, 20_000),
		WeeklyLimitSats: pick[int64](d, 0, 0, 0, 3000), MonthlyLimitSats: pick[int64](d, 0, 0, 0, 4000),
		Rules: policy.Rules{
			MaxPaymentSats:     pick[int64](d, 0, 0, 0, 60, 300),
			MaxPaymentsPerHour: pick(d, 0, 0, 0, 0, 0, 25),
			ApproveAboveSats:   pick(d, nil, new(int64(100)), new(int64(250))),
		},
	}
}
