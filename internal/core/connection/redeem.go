package connection

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Redemption is a client's request to exchange a code for tokens.
type Redemption struct {
	Client         client.Credentials
	Code, Verifier string
	// RedirectURI may be empty, as OAuth 2.1 allows.
	RedirectURI string
}

// Redeem exchanges a code for tokens. It creates the connection, and ends those that it
// replaces.
func (s *Service) Redeem(ctx context.Context, r Redemption) (tokens Tokens, err error) {
	err = store.Retry(ctx, func() error {
		tokens, err = s.redeem(ctx, r)
		return err
	})
	return tokens, err
}

func (s *Service) redeem(ctx context.Context, r Redemption) (Tokens, error) {
	pending := authorizationCodeAt(r.Code)
	if err := store.Load(ctx, s.Store, pending); err != nil {
		return Tokens{}, err
	}
	if !pending.Exists() {
		return Tokens{}, badGrant("The code is not one that this instance issued, or expired long ago.")
	}
	c := &pending.Value.Connection
	app, err := s.authenticateClient(ctx, r.Client, c.ClientID)
	if err != nil {
		return Tokens{}, err
	}
	switch {
	case !verifierMatches(r.Verifier, pending.Value.CodeChallenge):
		return Tokens{}, badGrant("The code_verifier does not match the code_challenge.")
	case c.ID != "":
		if err := s.end(ctx, c.AccountID, c.ID, CodeReused); err != nil {
			return Tokens{}, err
		}
		return Tokens{}, badGrant("The code was already used, so its connection has been revoked.")
	case r.RedirectURI != "" && r.RedirectURI != pending.Value.RedirectURI:
		return Tokens{}, badGrant("The redirect_uri is not the one that the code was sent to.")
	case !s.Now().Before(pending.Value.ExpiresAt):
		return Tokens{}, badGrant("The code has expired. It lasts five minutes.")
	}
	return s.create(ctx, pending, app)
}

func verifierMatches(verifier, challenge string) bool {
	sum := sha256.Sum256([]byte(verifier))
	return subtle.ConstantTimeCompare([]byte(base64.RawURLEncoding.EncodeToString(sum[:])), []byte(challenge)) == 1
}

// create commits the new connection, and marks its code as redeemed.
func (s *Service) create(ctx context.Context, pending *store.Record[authorizationCode], app *store.Record[client.Client]) (Tokens, error) {
	c, now := &pending.Value.Connection, s.Now().UTC()
	acct, live, instance := account.At(c.AccountID), liveIndexAt(c.AccountID), settings.At()
	replaced := make([]*store.Record[Connection], len(pending.Value.Replace))
	records := []store.Loadable{acct, live, instance}
	for i, id := range pending.Value.Replace {
		replaced[i] = At(c.AccountID, id)
		records = append(records, replaced[i])
	}
	if err := store.Load(ctx, s.Store, records...); err != nil {
		return Tokens{}, err
	}
	// Any app counts, since one that has registered again cannot be told from another.
	if pending.Value.Revocations != live.Value.Revocations {
		return Tokens{}, badGrant("The owner revoked an app after approving this one. Connect the app again.")
	}
	if err := pending.Value.takeOver(replaced, now); err != nil {
		return Tokens{}, err
	}
	if !c.Live(now) {
		return Tokens{}, badGrant(Expired.Explain())
	}
	// The owner may since have revoked or tightened the connection that replaced it.
	if slices.ContainsFunc(replaced, func(old *store.Record[Connection]) bool { return old.Value.ReplacedBy != "" }) {
		return Tokens{}, badGrant("Another approval has already replaced this app's connection. Connect the app again.")
	}
	replaced = slices.DeleteFunc(replaced, func(old *store.Record[Connection]) bool { return !old.Exists() })
	if c.Epoch != instance.Value.Epoch {
		return Tokens{}, badGrant(Restored.Explain())
	}
	if pending.Value.Generation != acct.Value.Generation {
		return Tokens{}, badGrant("The owner signed out everywhere after approving this app. Connect the app again.")
	}
	if acct.Value.Disabled {
		return Tokens{}, badGrant(account.ErrDisabled.Message)
	}
	if err := live.Value.checkLimit(pending.Value.Replace...); err != nil {
		return Tokens{}, badGrant(err.Error())
	}

	c.ID, c.CreatedAt = ids.New(idKind, now), now
	var changes []store.Change
	for _, old := range replaced {
		old.Value.ReplacedBy = c.ID
		switch {
		case !old.Value.EndedAt.IsZero():
			changes = append(changes, old.Put())
		case old.Value.Live(now):
			changes = append(changes, s.markEnded(&acct.Value, old, &live.Value, Replaced)...)
		default:
			changes = append(changes, s.markEnded(&acct.Value, old, &live.Value, Expired)...)
		}
	}
	made, usage := At(c.AccountID, c.ID), usageAt(c.AccountID, c.ID)
	made.Value, usage.Value = *c, Usage{AccountID: c.AccountID, ConnectionID: c.ID, Generation: 1, RotatedAt: now}
	live.Value.IDs = append(live.Value.IDs, c.ID)
	changes = append(changes, pending.Put(), made.Put(), usage.Put(), live.Put(), s.auditConsent(&acct.Value, c, replaced))
	changes = append(changes, s.event(&acct.Value, c)...)
	if !app.Value.Connected {
		app.Value.Connected = true
		changes = append(changes, app.Put())
	}
	if err := store.Save(ctx, s.Store, changes...); err != nil {
		return Tokens{}, err
	}
	return s.issue(c, usage.Value.Generation), nil
}

// takeOver gives the new connection what carries over from those that it replaces. That includes
// any that has ended since the consent, or an app could escape by revoking its old token first.
func (code *authorizationCode) takeOver(replaced []*store.Record[Connection], now time.Time) error {
	c := &code.Connection
	c.InheritedAppIDs = appIDsOf(replaced)
	c.ResumedFrom = map[string]string{}
	for _, appID := range c.InheritedAppIDs {
		i := slices.IndexFunc(replaced, func(old *store.Record[Connection]) bool { return slices.Contains(old.Value.AppIDs(), appID) })
		if old := &replaced[i].Value; !old.Live(now) || old.Epoch != c.Epoch {
			c.ResumedFrom[appID] = old.ID
		} else if id := old.ResumedFrom[appID]; id != "" {
			c.ResumedFrom[appID] = id
		}
	}
	var terms []Terms
	for _, old := range replaced {
		c.OwnersName, terms = cmp.Or(c.OwnersName, old.Value.OwnersName), append(terms, old.Value.Terms)
	}
	if code.ReplacedRevision != "" && code.ReplacedRevision != account.Revision(terms) {
		return badGrant("The owner changed this app's terms after approving it. Connect the app again.")
	}
	if !code.Exact {
		c.Terms = c.inherit(terms, code.ExpiresAt.Add(-codeLifetime))
	}
	return nil
}

// appIDsOf lists the apps of connections, each one's own before those that it
// inherited. Past maxAppIDs the oldest of the inherited ones are left behind.
func appIDsOf(connections []*store.Record[Connection]) []string {
	var own, inherited []string
	for _, c := range connections {
		if c.Exists() {
			own, inherited = append(own, c.Value.AppIDs()[0]), append(inherited, c.Value.AppIDs()[1:]...)
		}
	}
	slices.Sort(inherited)
	slices.Reverse(inherited)
	var appIDs []string
	for _, id := range append(own, inherited...) {
		if !slices.Contains(appIDs, id) && len(appIDs) < maxAppIDs {
			appIDs = append(appIDs, id)
		}
	}
	return appIDs
}
