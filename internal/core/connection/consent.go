package connection

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	codePrefix   = "satchel_ac_"
	codeLifetime = 5 * time.Minute
	// maxReplaced keeps a redemption within one commit, at three writes for each.
	maxReplaced = 30
	// maxAppIDs keeps a payment within one commit, at one condition for each.
	maxAppIDs = 60
)

// Request is an authorization request that has been checked.
type Request struct {
	Client        client.Client
	RedirectURI   string
	CodeChallenge string
}

// Destination is who will receive the answer.
func (r Request) Destination() client.Destination {
	destination, _ := client.DestinationOf(r.RedirectURI) // The client allowed it.
	return destination
}

// sameApp reports whether c belongs to the requesting app: it has the same client ID or,
// since hosted apps register again each time, the same web host and name.
func (r Request) sameApp(c *Connection) bool {
	destination := r.Destination()
	return c.ClientID == r.Client.ID || destination.Kind == client.Web && c.Destination == destination && c.ClientName == r.Client.Name
}

// Consent is the owner's answer to a Request.
type Consent struct {
	Terms
	// Replace names connections from Earlier. Any other ID is ignored.
	Replace []string
	// UseRole passes the account's role on to the app.
	UseRole bool
	// Exact means that the owner saw every policy, so that one left unset is none.
	// Otherwise it carries over from the connections that are replaced.
	Exact bool
}

// authorizationCode is a consent that is not yet redeemed, stored under the code's digest.
type authorizationCode struct {
	// Connection is the one to be made. It has an ID once the code is redeemed.
	Connection Connection `json:"connection"`
	Replace    []string   `json:"replace,omitempty"`
	// Revocations is the account's count at consent, so that a revocation ends the code.
	Revocations int `json:"revocations,omitempty"`
	// Generation is the account's at consent, so that signing out everywhere ends the code.
	Generation int `json:"generation,omitempty"`
	// Exact is as in Consent.
	Exact bool `json:"exact,omitempty"`
	// ReplacedRevision is that of the replaced terms at consent. Format 1 stored none.
	ReplacedRevision string    `json:"replacedRevision,omitempty"`
	RedirectURI      string    `json:"redirectUri"`
	CodeChallenge    string    `json:"codeChallenge"`
	ExpiresAt        time.Time `json:"expiresAt"`
}

// DropAfter keeps a code long enough to notice a second redemption.
func (c *authorizationCode) DropAfter() time.Time { return c.ExpiresAt.Add(24 * time.Hour) }

func authorizationCodeAt(text string) *store.Record[authorizationCode] {
	return store.At[authorizationCode](store.Key{Partition: "code#" + token.Digest(text), Sort: "code"})
}

// Approve records a consent and returns its authorization code. The connection is created
// only when the code is redeemed. The actor's cookie stops being fresh, and cannot consent
// again.
func (s *Service) Approve(ctx context.Context, actor account.Actor, request Request, consent Consent) (string, error) {
	before := liveIndexAt(actor.AccountID)
	if err := store.Load(ctx, s.Store, before); err != nil {
		return "", err
	}
	earlier, err := s.Earlier(ctx, actor.AccountID, request)
	if err != nil {
		return "", err
	}
	if err := actor.CheckRevision(earlier.Present(s.Now()), nil); err != nil {
		return "", err
	}
	var replace []string
	var replacedTerms []Terms
	for _, c := range earlier {
		if slices.Contains(consent.Replace, c.ID) {
			replace, replacedTerms = append(replace, c.ID), append(replacedTerms, c.Terms)
		}
	}
	if len(replace) > maxReplaced {
		return "", fault.New(fault.InvalidArgument, "At most %d earlier connections can be replaced at once.", maxReplaced)
	}
	text := codePrefix + rand.Text() + rand.Text()
	pending := authorizationCodeAt(text)
	pending.Value = authorizationCode{
		Replace: replace, Exact: consent.Exact, ReplacedRevision: account.Revision(replacedTerms),
		Generation: actor.Generation, Revocations: before.Value.Revocations,
		RedirectURI: request.RedirectURI, CodeChallenge: request.CodeChallenge, ExpiresAt: s.Now().Add(codeLifetime).UTC(),
	}
	return text, store.Retry(ctx, func() error { return s.approve(ctx, actor, request, consent, pending) })
}

func (s *Service) approve(ctx context.Context, actor account.Actor, request Request, consent Consent, pending *store.Record[authorizationCode]) error {
	acct, live, instance := account.At(actor.AccountID), liveIndexAt(actor.AccountID), settings.At()
	cookie, app := signin.CookieStateAt(actor.AccountID, actor.SignInID), client.At(request.Client.ID)
	if err := store.Load(ctx, s.Store, acct, live, instance, cookie, app); err != nil {
		return err
	}
	terms, err := consent.clean(&acct.Value, s.Now())
	if err != nil {
		return err
	}
	if !terms.reachesWallet(&acct.Value) {
		return fault.New(fault.InvalidArgument, "With no wallet the app could do nothing. Add or choose one, or give it all wallets, which includes any that you add later.")
	}
	if err := live.Value.checkLimit(pending.Value.Replace...); err != nil {
		return err
	}
	c := Connection{
		AccountID: actor.AccountID, ClientID: request.Client.ID, ClientName: request.Client.Name,
		Destination: request.Destination(), Epoch: instance.Value.Epoch, Terms: terms,
	}
	if consent.UseRole && actor.Role != account.User {
		c.Role = actor.Role
	}
	// A cookie that has answered before may have reached an app through the redirect.
	if cookie.Exists() || (terms.Has(Spend) || c.Role != "") && !actor.Fresh {
		return account.ErrStaleSignIn
	}
	pending.Value.Connection = c
	return store.Save(ctx, s.Store, append(client.Keep(app, request.Client, s.Now()), pending.Put(), signin.MarkStale(cookie, s.Now()))...)
}
