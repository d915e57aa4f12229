package script

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
)

const kindHTTPAuth = 27235

// Owner is a person with a browser.
type Owner struct {
	*Browser
	// Key signs in. Without one, the owner uses a sandbox's demo account.
	Key *nostrkey.Secret
	// Now must agree with the instance's clock.
	Now func() time.Time
}

// SignIn gets a fresh cookie.
func (o *Owner) SignIn(ctx context.Context) error {
	if o.Key == nil {
		_, err := o.expect(ctx, http.StatusSeeOther, http.MethodPost, "/sandbox/sign-in", url.Values{})
		return err
	}
	response, err := o.Do(ctx, http.MethodPost, "/api/sign-in", nil, "Authorization", o.NIP98(http.MethodPost, "/api/sign-in"))
	if err == nil && (response.Status >= http.StatusBadRequest || response.Header.Get("Set-Cookie") == "") {
		err = fmt.Errorf("signing in gave no cookie: %s", response)
	}
	return err
}

// NIP98 returns an Authorization header for one request.
func (o *Owner) NIP98(method, path string) string {
	event := nostr.Event{
		Kind: kindHTTPAuth, CreatedAt: nostr.Timestamp(o.Now().Unix()),
		// An event works once, and two in one second would otherwise be the same.
		Tags: nostr.Tags{{"u", o.Endpoint + path}, {"method", method}, {"nonce", rand.Text()}},
	}
	o.Key.Sign(&event)
	return "Nostr " + base64.StdEncoding.EncodeToString([]byte(event.String()))
}

// Call makes a REST request that must succeed, and decodes its answer into
// result unless that is nil.
func (o *Owner) Call(ctx context.Context, method, path string, body, result any) error {
	response, err := o.Do(ctx, method, path, body)
	switch {
	case err != nil:
		return err
	case response.Status >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s", method, path, response)
	case result == nil:
		return nil
	default:
		return response.Decode(result)
	}
}

// ConnectionID finds the newest connection of the app with that name.
func (o *Owner) ConnectionID(ctx context.Context, appName string) (string, error) {
	var list struct {
		Grants []struct{ ID, ClientName string }
	}
	if err := o.Call(ctx, http.MethodGet, "/api/oauth/grants", nil, &list); err != nil {
		return "", err
	}
	for _, grant := range list.Grants {
		if grant.ClientName == appName {
			return grant.ID, nil
		}
	}
	return "", fmt.Errorf("%q is not among the connected apps", appName)
}

// Revoke ends a connection.
func (o *Owner) Revoke(ctx context.Context, connectionID string) error {
	return o.Call(ctx, http.MethodDelete, "/api/oauth/grants/"+connectionID, nil, nil)
}

// Consent is how the owner fills in the consent form. The zero value gives every
// permission on the default wallet, with the limit that the form suggests.
type Consent struct {
	Scopes []string
	// Wallets are IDs, or "all".
	Wallets                        []string
	DailyLimitSats, MaxPaymentSats int64
	ApproveAboveSats               *int64
	// Replace are the IDs of earlier connections to end.
	Replace []string
	UseRole bool
	Deny    bool
}

// Answer signs in afresh, fills in the consent page at authorizeURL, and returns
// where the browser is sent.
func (o *Owner) Answer(ctx context.Context, authorizeURL string, consent Consent) (*url.URL, error) {
	if err := o.SignIn(ctx); err != nil {
		return nil, err
	}
	page, err := o.expect(ctx, http.StatusOK, http.MethodGet, authorizeURL, nil)
	if err != nil {
		return nil, err
	}
	action, fields, err := page.Form(`form[action="/oauth/authorize"]:has([name=decision])`)
	if err != nil {
		return nil, err
	}
	consent.fill(fields)
	answer, err := o.expect(ctx, http.StatusSeeOther, http.MethodPost, action, fields)
	if err != nil {
		return nil, err
	}
	if answer.Header.Get("Set-Cookie") != "" { // An answer to an app on this computer signs the owner out.
		if err := o.SignIn(ctx); err != nil {
			return nil, err
		}
	}
	return url.Parse(answer.Header.Get("Location"))
}

func (c Consent) fill(fields url.Values) {
	fields.Set("decision", "approve")
	if c.Deny {
		fields.Set("decision", "deny")
	}
	fields["scope"], fields["replace"] = []string{"read", "write", "spend"}, c.Replace
	if c.Scopes != nil {
		fields["scope"] = c.Scopes
	}
	if c.Wallets != nil {
		fields["wallet"] = c.Wallets
	} else if !fields.Has("wallet") {
		fields.Set("wallet", "all") // The account has none yet.
	}
	for name, sats := range map[string]int64{"daily_limit_sats": c.DailyLimitSats, "max_payment_sats": c.MaxPaymentSats} {
		if sats != 0 {
			fields.Set(name, strconv.FormatInt(sats, 10))
		}
	}
	if c.ApproveAboveSats != nil {
		fields.Set("approve_above_sats", strconv.FormatInt(*c.ApproveAboveSats, 10))
	}
	if fields.Del("use_role"); c.UseRole {
		fields.Set("use_role", "on")
	}
}
