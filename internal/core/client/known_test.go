package client_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
)

// newPublisherOf serves clientID's host from the test's own loopback server.
func newPublisherOf(t *testing.T, clientID string) *publisher {
	p := newPublisher(t)
	local, _ := url.Parse(p.url)
	public, _ := url.Parse(clientID)
	p.Clients.Egress.Alias(public.Host, local.Host)
	p.url = clientID
	return p
}

func TestALargeHostConnectsThoughItsDocumentWasNeverReadable(t *testing.T) {
	for clientID, redirectURI := range map[string]string{
		"https://claude.ai/oauth/mcp-oauth-client-metadata":   "https://claude.ai/api/mcp/auth_callback",
		"https://claude.ai/oauth/claude-code-client-metadata": "http://localhost:51234/callback",
		"https://chatgpt.com/oauth/client.json":               "https://chatgpt.com/connector_platform_oauth_redirect",
	} {
		p := newPublisherOf(t, clientID)
		p.serve(http.StatusForbidden, `"a": 1`)
		got, err := p.Clients.Find(t.Context(), clientID)
		if err != nil || got.ID != clientID || !got.Allows(redirectURI) || got.Allows(identitytest.RedirectURI) || p.fetches.Load() != 1 {
			t.Errorf("%s: found %+v after %d fetches (%v)", clientID, got, p.fetches.Load(), err)
		}
		_, err = p.Clients.Find(t.Context(), clientID+"2")
		p.Refused(err, fault.InvalidArgument, "status 403")

		p.Advance(5 * time.Minute)
		p.serve(http.StatusOK, `"client_name": "Published"`)
		if got, err := p.Clients.Find(t.Context(), clientID); err != nil || got.Name != "Published" || got.Allows(redirectURI) {
			t.Errorf("%s: once the document is readable, found %+v (%v)", clientID, got, err)
		}
	}
}

func TestAKnownDocumentThatItsHostWithdrewIsNotUsed(t *testing.T) {
	p := newPublisherOf(t, "https://claude.ai/oauth/claude-code-client-metadata")
	for _, status := range []int{http.StatusGone, http.StatusForbidden} {
		p.serve(status, `"a": 1`)
		_, err := p.Clients.Find(t.Context(), p.url)
		p.Refused(err, fault.InvalidArgument, "metadata document")
	}
}
