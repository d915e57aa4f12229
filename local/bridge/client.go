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

// instanceClient holds the bridge's credentials and its sessions with the instance.
type instanceClient struct {
	client *signin.Client
	// fixedToken, if set, takes the place of signing in.
	fixedToken       string
	signedIn, public *upstream
	// sandbox is nil for an instance elsewhere.
	sandbox *privateSandbox

	mu      sync.Mutex
	consent *signin.Consent
}

func newInstanceClient(client *signin.Client, fixedToken string, sandbox *privateSandbox) *instanceClient {
	return &instanceClient{
		client: client, fixedToken: fixedToken, sandbox: sandbox,
		signedIn: newUpstream(client.MCPURL(), client.HTTP),
		public:   newUpstream(client.MCPURL()+"/public", client.HTTP),
	}
}

// do runs act with the connection's token, or fails with signin.ErrSignedOut.
// It tries again only after a 401, which the instance gives before it acts.
func (l *instanceClient) do(ctx context.Context, act sessionRequest) error {
	if l.fixedToken != "" {
		return l.signedIn.do(ctx, l.fixedToken, act)
	}
	token, err := l.client.Token(ctx, tokenMargin)
	if err != nil {
		return err
	}
	err = l.signedIn.do(ctx, token, act)
	if refused, ok := errors.AsType[*refusalError](err); !ok || refused.status != http.StatusUnauthorized {
		return err
	}
	if token, err = l.client.ReplaceToken(ctx, token); err != nil {
		return err
	}
	return l.signedIn.do(ctx, token, act)
}

// beginConsent returns the sign-in that waits for the owner, starting one if none
// does. A resumed call gets the one that it started, even if that has ended.
func (l *instanceClient) beginConsent(ctx context.Context, resumed bool, onConnected func()) (*signin.Consent, error) {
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
			onConnected()
		}
	}()
	return consent, nil
}

// cancelConsent makes a consent link that was handed out earlier stop working.
func (l *instanceClient) cancelConsent() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.consent != nil {
		l.consent.Close()
	}
}

func (l *instanceClient) close() error {
	l.cancelConsent()
	l.signedIn.close()
	l.public.close()
	if l.sandbox != nil {
		return l.sandbox.close()
	}
	return nil
}
