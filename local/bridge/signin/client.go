package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

// ErrSignedOut means that there is no connection, or that the instance ended it.
var ErrSignedOut = errors.New("not connected")

// Client is one program's connection to one instance.
type Client struct {
	Instance
	TokenStore *TokenStore
	// Name is what the consent page shows.
	Name string
	// Profile tells programs apart. Processes with the same one share a connection.
	Profile string
	// CallbackPort is where the browser returns after consent. Zero takes any free port.
	CallbackPort int
}

// grant is what the token store keeps of a connection.
type grant struct {
	ClientID  string        `json:"clientId"`
	TokenURL  string        `json:"tokenUrl"`
	RevokeURL string        `json:"revokeUrl"`
	Token     *oauth2.Token `json:"token"`
}

func (g *grant) config() *oauth2.Config {
	return &oauth2.Config{ClientID: g.ClientID, Endpoint: oauth2.Endpoint{TokenURL: g.TokenURL, AuthStyle: oauth2.AuthStyleInParams}}
}

func (c *Client) entry() string { return c.Origin + " " + c.Profile }

// tokenContext is not cancelled with ctx, as a token that was issued must be kept.
func (c *Client) tokenContext(ctx context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, c.HTTP)
}

// Token returns an access token that lasts at least validFor.
func (c *Client) Token(ctx context.Context, validFor time.Duration) (string, error) {
	return c.token(ctx, func(t *oauth2.Token) bool { return time.Until(t.Expiry) >= validFor })
}

// ReplaceToken returns an access token in place of one that the instance refused.
func (c *Client) ReplaceToken(ctx context.Context, refused string) (string, error) {
	return c.token(ctx, func(t *oauth2.Token) bool { return t.AccessToken != refused })
}

func (c *Client) token(ctx context.Context, usable func(*oauth2.Token) bool) (string, error) {
	stored, err := c.loadGrant(ctx)
	if err == nil && !usable(stored.Token) {
		err = c.TokenStore.locked(ctx, c.TokenStore.path(c.entry()), func() (err error) {
			// Another process may have refreshed while this one waited.
			if stored, err = c.loadGrant(ctx); err != nil || usable(stored.Token) {
				return err
			}
			return c.refresh(c.tokenContext(ctx), stored)
		})
	}
	if err != nil {
		return "", err
	}
	return stored.Token.AccessToken, nil
}

func (c *Client) loadGrant(ctx context.Context) (*grant, error) {
	stored, err := c.TokenStore.load(ctx, c.entry())
	if err == nil && stored == nil {
		err = ErrSignedOut
	}
	return stored, err
}

// refresh forgets the connection only when the instance says that it is over.
func (c *Client) refresh(ctx context.Context, g *grant) error {
	next, err := g.config().TokenSource(ctx, &oauth2.Token{RefreshToken: g.Token.RefreshToken}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && (refusal.ErrorCode == "invalid_grant" || refusal.ErrorCode == "invalid_client") {
		return errors.Join(ErrSignedOut, os.Remove(c.TokenStore.path(c.entry())))
	}
	if err != nil {
		return fmt.Errorf("refresh the token: %w", err)
	}
	g.Token = next
	return c.TokenStore.save(ctx, c.entry(), g)
}

// SignOut revokes the connection and then forgets it. If the instance cannot be
// told, the tokens are kept, so that it can be tried again.
func (c *Client) SignOut(ctx context.Context) error {
	path := c.TokenStore.path(c.entry())
	return c.TokenStore.locked(ctx, path, func() error {
		stored, err := c.loadGrant(ctx)
		if err != nil {
			return err
		}
		if err := c.revoke(ctx, stored); err != nil {
			return fmt.Errorf("the connection is still live, since %s did not revoke it: %w. Try again, or revoke it under Connected apps", c.Origin, err)
		}
		return os.Remove(path)
	})
}

func (c *Client) revoke(ctx context.Context, g *grant) error {
	form := url.Values{"token": {g.Token.RefreshToken}, "client_id": {g.ClientID}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.RevokeURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// 401 is invalid_client: an instance that does not know the client has no connection of it.
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusUnauthorized {
		return errors.New(response.Status)
	}
	return nil
}

// replaceGrant stores a new connection and revokes the previous one, whose
// tokens it overwrites.
func (c *Client) replaceGrant(ctx context.Context, g *grant) error {
	return c.TokenStore.locked(ctx, c.TokenStore.path(c.entry()), func() error {
		earlier, loadErr := c.loadGrant(ctx)
		if err := c.TokenStore.save(ctx, c.entry(), g); err != nil {
			return err
		}
		if loadErr == nil {
			_ = c.revoke(ctx, earlier) // It still ends when idle, and the owner can revoke it.
		}
		return nil
	})
}
