package oauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// requestedScope carries the app's scope through the consent form, where
// "scope" is the owner's own choice.
const requestedScope = "requested_scope"

// Authorizer checks authorization requests for the consent page.
type Authorizer struct {
	Endpoint string
	Clients  *client.Service
}

// Request is an authorization request that the owner can be asked about.
type Request struct {
	connection.Request
	// Scopes are those that the app asked for, or all if it named none that exist.
	Scopes []connection.Scope

	issuer, state string
}

// Refusal is a fault in a request whose client and redirect URI are good, so
// that the client can be told.
type Refusal struct {
	RedirectURL string
	To          client.Destination
	Message     string
}

func (r *Refusal) Error() string { return r.Message }

// Parse checks the query of GET /oauth/authorize, or the consent form. Any
// error but a *Refusal must be shown on a page, with no redirect.
func (a *Authorizer) Parse(ctx context.Context, params url.Values) (*Request, error) {
	if err := errors.Join(require(params, "client_id"), refuseRepeats(params, "client_id", "redirect_uri")); err != nil {
		return nil, fault.From(err)
	}
	app, err := a.Clients.Find(ctx, params.Get("client_id"))
	if errors.Is(err, client.ErrUnknown) {
		return nil, fault.New(fault.InvalidArgument, "%s", client.ErrUnknown.Message)
	}
	if err != nil {
		return nil, err
	}
	redirectURI := params.Get("redirect_uri")
	if redirectURI == "" && len(app.RedirectURIs) == 1 {
		redirectURI = app.RedirectURIs[0]
	}
	if !app.Allows(redirectURI) {
		return nil, fault.New(fault.InvalidArgument, "The app asks for the answer at a redirect URI that it did not register. Remove the connector from the app and add it again.")
	}
	if err := checkResources(a.Endpoint, params["resource"]); err != nil {
		return nil, err
	}
	r := &Request{
		Request: connection.Request{Client: app, RedirectURI: redirectURI, CodeChallenge: strings.TrimRight(params.Get("code_challenge"), "=")},
		Scopes:  knownScopes(cmp.Or(params.Get(requestedScope), strings.Join(params["scope"], " "))),
		issuer:  a.Endpoint, state: params.Get("state"),
	}
	if err := r.check(params); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Request) check(params url.Values) error {
	if err := refuseRepeats(params, "response_type", "code_challenge", "code_challenge_method", "state"); err != nil {
		return r.refusal("invalid_request", err.Error())
	}
	digest, err := base64.RawURLEncoding.DecodeString(r.CodeChallenge)
	switch {
	case params.Get("response_type") == "":
		return r.refusal("invalid_request", "The request has no response_type.")
	case params.Get("response_type") != "code":
		return r.refusal("unsupported_response_type", "response_type must be code.")
	case params.Get("code_challenge_method") != "S256" || r.CodeChallenge == "":
		return r.refusal("invalid_request", "PKCE is required: send a code_challenge, with code_challenge_method=S256.")
	case err != nil || len(digest) != sha256.Size:
		return r.refusal("invalid_request", "code_challenge must be a SHA-256 hash in base64url.")
	default:
		return nil
	}
}

func knownScopes(text string) []connection.Scope {
	asked := strings.Fields(strings.ReplaceAll(text, ",", " "))
	known := slices.DeleteFunc(slices.Clone(connection.AllScopes), func(s connection.Scope) bool { return !slices.Contains(asked, string(s)) })
	if len(known) == 0 {
		return slices.Clone(connection.AllScopes)
	}
	return known
}

// Hidden is the consent form's hidden fields, from which Parse gives r again.
func (r *Request) Hidden() url.Values {
	fields := url.Values{
		"response_type": {"code"}, "client_id": {r.Client.ID}, "redirect_uri": {r.RedirectURI},
		"code_challenge": {r.CodeChallenge}, "code_challenge_method": {"S256"}, requestedScope: {connection.ScopeText(r.Scopes)},
	}
	if r.state != "" {
		fields.Set("state", r.state)
	}
	return fields
}

// Path leads back to the consent page, as after signing in.
func (r *Request) Path() string { return AuthorizePath + "?" + r.Hidden().Encode() }

// Approved is the URL that gives the client its code.
func (r *Request) Approved(code string) string { return r.answer(url.Values{"code": {code}}) }

// Denied is the URL that tells the client of the owner's refusal.
func (r *Request) Denied() string {
	return r.refusal("access_denied", "The owner denied the request.").RedirectURL
}

func (r *Request) refusal(code, message string) *Refusal {
	return &Refusal{Message: message, To: r.Destination(), RedirectURL: r.answer(url.Values{"error": {code}, "error_description": {message}})}
}

// answer leaves the redirect URI's own query as it was written.
func (r *Request) answer(params url.Values) string {
	params.Set("iss", r.issuer)
	if r.state != "" {
		params.Set("state", r.state)
	}
	separator := "?"
	if strings.Contains(r.RedirectURI, "?") {
		separator = "&"
	}
	return r.RedirectURI + separator + params.Encode()
}
