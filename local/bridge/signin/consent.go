package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/satchel-mcp/satchel/internal/app"
)

const (
	callbackHost = "127.0.0.1"
	callbackPath = "/callback"
)

// ErrDenied means that the owner chose Deny on the consent page.
var ErrDenied = errors.New("the owner declined the connection")

// RedirectURI is where the browser returns after consent. With port zero it names no port, which
// for a loopback URI stands for any.
func RedirectURI(port int) string {
	if port == 0 {
		return "http://" + callbackHost + callbackPath
	}
	return "http://" + net.JoinHostPort(callbackHost, strconv.Itoa(port)) + callbackPath
}

// Consent is a sign-in that waits for the owner. Until Close, it completes when
// they answer, even if nothing is calling Wait.
type Consent struct {
	// URL is the page to show the owner.
	URL string

	client                  *Client
	grant                   grant
	config                  *oauth2.Config
	issuer, state, verifier string
	callback                *http.Server

	finishOnce sync.Once
	done       chan struct{}
	err        error
}

// Begin registers with the instance and listens for the owner's answer.
func (c *Client) Begin(ctx context.Context) (*Consent, error) {
	// A keyring that will not open should say so before the owner is asked anything.
	if _, err := c.TokenStore.key(ctx); err != nil {
		return nil, err
	}
	server, err := oauthex.GetAuthServerMeta(ctx, c.Origin+"/.well-known/oauth-authorization-server", c.Origin, c.HTTP)
	if err == nil && server == nil {
		err = errors.New("it has no OAuth metadata")
	}
	if err != nil {
		return nil, fmt.Errorf("%s did not answer as a Satchel instance of that address: %w", c.Origin, err)
	}
	clientID, err := c.clientID(ctx, server.RegistrationEndpoint)
	if err != nil {
		return nil, fmt.Errorf("register with %s: %w", c.Origin, err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(callbackHost, strconv.Itoa(c.CallbackPort)))
	if err != nil {
		return nil, app.BadSetting("callback-port", fmt.Errorf("%w. Choose another, or leave it out to take any free port", err))
	}

	consent := &Consent{
		client: c, grant: grant{ClientID: clientID, TokenURL: server.TokenEndpoint, RevokeURL: server.RevocationEndpoint},
		issuer: server.Issuer, state: rand.Text(), verifier: oauth2.GenerateVerifier(), done: make(chan struct{}),
	}
	consent.config = consent.grant.config()
	consent.config.Endpoint.AuthURL = server.AuthorizationEndpoint
	consent.config.RedirectURL = "http://" + listener.Addr().String() + callbackPath
	consent.config.Scopes = []string{"read", "write", "spend"}
	consent.URL = consent.config.AuthCodeURL(consent.state, oauth2.S256ChallengeOption(consent.verifier), c.resource())
	consent.callback = &http.Server{Handler: http.HandlerFunc(consent.receive), ReadHeaderTimeout: 10 * time.Second}
	consent.callback.SetKeepAlivesEnabled(false)
	go func() { _ = consent.callback.Serve(listener) }()
	go func() {
		<-consent.done
		_ = listener.Close() // A fixed port is free for the next sign-in.
	}()
	return consent, nil
}

func (c *Client) resource() oauth2.AuthCodeOption {
	return oauth2.SetAuthURLParam("resource", c.MCPURL())
}

// clientID reuses the registration of a live connection, so that the consent
// page offers to replace it. Any other may have been deleted, which the
// instance would tell only the browser.
func (c *Client) clientID(ctx context.Context, registrationURL string) (string, error) {
	if stored, err := c.loadGrant(ctx); err == nil {
		if _, err := c.ReplaceToken(ctx, stored.Token.AccessToken); !errors.Is(err, ErrSignedOut) {
			return stored.ClientID, err
		}
	}
	registered, err := oauthex.RegisterClient(ctx, registrationURL, &oauthex.ClientRegistrationMetadata{
		ClientName:              c.Name,
		RedirectURIs:            []string{RedirectURI(c.CallbackPort)},
		GrantTypes:              []string{"authorization_code", "refresh_token"},
		TokenEndpointAuthMethod: "none",
		ApplicationType:         "native",
	}, c.HTTP)
	if err != nil {
		return "", err
	}
	return registered.ClientID, nil
}

func (c *Consent) receive(w http.ResponseWriter, r *http.Request) {
	answer := r.URL.Query()
	if r.URL.Path != callbackPath || answer.Get("state") != c.state || answer.Get("iss") != c.issuer {
		showPage(w, http.StatusBadRequest, "This is not the answer that Satchel is waiting for", "Use the newest link that the app gave you.")
		return
	}
	// Send the page before Wait returns, since the program may then exit.
	finished := false
	c.finishOnce.Do(func() {
		finished, c.err = true, c.redeem(c.client.tokenContext(r.Context()), answer)
	})
	switch {
	case c.err == nil:
		showPage(w, http.StatusOK, c.client.Name+" is connected", "You can close this tab and go back to it.")
	case errors.Is(c.err, ErrDenied):
		showPage(w, http.StatusOK, "Nothing was connected", "You declined. You can close this tab.")
	default:
		showPage(w, http.StatusBadGateway, "The connection failed", c.err.Error())
	}
	if finished {
		close(c.done)
	}
}

func (c *Consent) redeem(ctx context.Context, answer url.Values) (err error) {
	switch refusal := answer.Get("error"); refusal {
	case "":
	case "access_denied":
		return ErrDenied
	default:
		return fmt.Errorf("the instance refused: %s (%s)", answer.Get("error_description"), refusal)
	}
	c.grant.Token, err = c.config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(c.verifier), c.client.resource())
	if err != nil {
		return fmt.Errorf("redeem the code: %w", err)
	}
	return c.client.replaceGrant(ctx, &c.grant)
}

// Pending reports whether the owner has yet to answer.
func (c *Consent) Pending() bool {
	select {
	case <-c.done:
		return false
	default:
		return true
	}
}

// Wait returns nil once the connection is made and kept.
func (c *Consent) Wait(ctx context.Context) error {
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close stops listening.
func (c *Consent) Close() {
	c.finishOnce.Do(func() {
		c.err = errors.New("the sign-in was abandoned")
		close(c.done)
	})
	_ = c.callback.Close() // There is nothing to flush.
}
