package bridge

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/local/bridge/signin"
)

// tokenMargin is how long a token must still last to be used for a request.
const tokenMargin = 2 * time.Minute

// link is the bridge's standing with its instance.
type link struct {
	client *signin.Client
	// apiToken, if set, takes the place of signing in.
	apiToken         string
	signedIn, public *upstream
	// sandbox is nil for an instance elsewhere.
	sandbox *privateSandbox

	mu      sync.Mutex
	consent *signin.Consent
}

func newLink(client *signin.Client, apiToken string, sandbox *privateSandbox) *link {
	return &link{
		client: client, apiToken: apiToken, sandbox: sandbox,
		signedIn: newUpstream(client.MCPURL(), client.HTTP),
		public:   newUpstream(client.MCPURL()+"/public", client.HTTP),
	}
}

// do runs act with the connection's token, or fails with signin.ErrSignedOut.
// It tries again only after a 401, which the instance gives before it acts.
func (l *link) do(ctx context.Context, act action) error {
	if l.apiToken != "" {
		return l.signedIn.do(ctx, l.apiToken, act)
	}
	token, err := l.client.Token(ctx, tokenMargin)
	if err != nil {
		return err
	}
	err = l.signedIn.do(ctx, token, act)
	if refused, ok := errors.AsType[*refusal](err); !ok || refused.status != http.StatusUnauthorized {
		return err
	}
	if token, err = l.client.TokenAfter(ctx, token); err != nil {
		return err
	}
	return l.signedIn.do(ctx, token, act)
}

// beginConsent returns the sign-in that waits for the owner, starting one if none
// does. A resumed call gets the one that it was sent away with, answered or not.
func (l *link) beginConsent(ctx context.Context, resumed bool, landed func()) (*signin.Consent, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.consent != nil {
		if resumed || l.consent.Pending() {
			return l.consent, nil
		}
		l.consent.Close()
	}
	consent, err := l.client.Begin(ctx)
	if err != nil {
		return nil, err
	}
	l.consent = consent
	go func() {
		if consent.Wait(context.WithoutCancel(ctx)) == nil {
			landed()
		}
	}()
	return consent, nil
}

// abandonConsent keeps a link that was handed out earlier from landing.
func (l *link) abandonConsent() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.consent != nil {
		l.consent.Close()
	}
}

func (l *link) close() error {
	l.abandonConsent()
	l.signedIn.close()
	l.public.close()
	if l.sandbox != nil {
		return l.sandbox.close()
	}
	return nil
}
