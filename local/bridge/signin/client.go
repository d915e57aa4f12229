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
	Safe *Safe
	// Name is what the consent page shows.
	Name string
	// Profile tells programs apart. Processes with the same one share a connection.
	Profile string
	// CallbackPort is where consent lands. Zero takes any free port.
	CallbackPort int
}

// grant is what the safe keeps of a connection.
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

// forTokens is not cancelled with ctx, as a token that was issued must be kept.
func (c *Client) forTokens(ctx context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, c.HTTP)
}

// Token returns an access token that lasts at least validFor.
func (c *Client) Token(ctx context.Context, validFor time.Duration) (string, error) {
	return c.token(ctx, func(t *oauth2.Token) bool { return time.Until(t.Expiry) >= validFor })
}

// TokenAfter returns an access token in place of one that the instance refused.
func (c *Client) TokenAfter(ctx context.Context, refused string) (string, error) {
	return c.token(ctx, func(t *oauth2.Token) bool { return t.AccessToken != refused })
}

func (c *Client) token(ctx context.Context, usable func(*oauth2.Token) bool) (string, error) {
	kept, err := c.kept(ctx)
	if err == nil && !usable(kept.Token) {
		err = c.Safe.locked(ctx, c.Safe.path(c.entry()), func() (err error) {
			// Another process may have refreshed while this one waited.
			if kept, err = c.kept(ctx); err != nil || usable(kept.Token) {
				return err
			}
			return c.refresh(c.forTokens(ctx), kept)
		})
	}
	if err != nil {
		return "", err
	}
	return kept.Token.AccessToken, nil
}

func (c *Client) kept(ctx context.Context) (*grant, error) {
	kept, err := c.Safe.load(ctx, c.entry())
	if err == nil && kept == nil {
		err = ErrSignedOut
	}
	return kept, err
}

// refresh forgets the connection only when the instance says that it is over.
func (c *Client) refresh(ctx context.Context, g *grant) error {
	next, err := g.config().TokenSource(ctx, &oauth2.Token{RefreshToken: g.Token.RefreshToken}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && (refusal.ErrorCode == "invalid_grant" || refusal.ErrorCode == "invalid_client") {
		return errors.Join(ErrSignedOut, os.Remove(c.Safe.path(c.entry())))
	}
	if err != nil {
		return fmt.Errorf("refresh the token: %w", err)
	}
	g.Token = next
	return c.Safe.save(ctx, c.entry(), g)
}

// SignOut revokes the connection and then forgets it. If the instance cannot be
// told, the tokens are kept, so that it can be tried again.
func (c *Client) SignOut(ctx context.Context) error {
	path := c.Safe.path(c.entry())
	return c.Safe.locked(ctx, path, func() error {
		kept, err := c.kept(ctx)
		if err != nil {
			return err
		}
		if err := c.revoke(ctx, kept); err != nil {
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

// keep stores a new connection, and ends the one whose place it takes, which
// nothing could use or revoke from here any more.
func (c *Client) keep(ctx context.Context, g *grant) error {
	return c.Safe.locked(ctx, c.Safe.path(c.entry()), func() error {
		earlier, notKept := c.kept(ctx)
		if err := c.Safe.save(ctx, c.entry(), g); err != nil {
			return err
		}
		if notKept == nil {
			_ = c.revoke(ctx, earlier) // It still ends when idle, and the owner can revoke it.
		}
		return nil
	})
}
