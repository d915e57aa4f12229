package client_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestRedirectURIs(t *testing.T) {
	for uri, want := range map[string]client.Destination{
		"https://Claude.ai/api/mcp/auth_callback?a=b":  {Kind: client.Web, Host: "claude.ai"},
		"https://localhost.evil.example/":              {Kind: client.Web, Host: "localhost.evil.example"},
		"http://localhost/callback":                    {Kind: client.Loopback, Host: "localhost"},
		"http://[::1]:5000/":                           {Kind: client.Loopback, Host: "::1"},
		"https://127.0.0.1:8443/":                      {Kind: client.Loopback, Host: "127.0.0.1"},
		"cursor://anysphere.cursor-mcp/oauth/callback": {Kind: client.App, Host: "cursor://anysphere.cursor-mcp"},
		"com.example.app:/callback":                    {Kind: client.App, Host: "com.example.app:"},
	} {
		if got, err := client.DestinationOf(uri); got != want || err != nil {
			t.Errorf("%s leads to %+v (%v)", uri, got, err)
		}
	}
	for _, uri := range []string{
		"", "/callback", "//app.example/", "https:///callback", "https:app.example", "http://app.example/", "http://localhost.evil.example/", "http://192.168.1.2/",
		"JavaScript:alert(1)", " javascript:alert(1)", "java\tscript:alert(1)", "data:text/html,x", "file:///etc/passwd", "vbscript:x", "blob:https://app.example/1",
		"https://app.example/#", "https://app.example/#a", "https://claude.ai@evil.example/", `https://claude.ai\.evil.example/`,
		"https://cl\u0430ude.ai/", "https://cl%D0%B0ude.ai/", "https://app.example/" + strings.Repeat("a", 2000),
	} {
		if got, err := client.DestinationOf(uri); err == nil {
			t.Errorf("%q is allowed, as %+v", uri, got)
		}
	}
}

func TestOnlyALoopbackPortMayDiffer(t *testing.T) {
	c := client.Client{RedirectURIs: []string{"https://app.example/cb", "http://localhost/cb", "http://127.0.0.1:33418/", "http://[::1]/cb"}}
	for uri, want := range map[string]bool{
		"https://app.example/cb": true, "http://localhost:51234/cb": true, "http://127.0.0.1:9/": true, "http://127.0.0.1:9": true, "http://[::1]:9/cb": true,
		"https://app.example:444/cb": false, "https://app.example/cb/": false, "https://app.example/cb?a": false, "https://app.example/cb/../x": false,
		"http://localhost:9/other": false, "http://localhost:9/cb?a=b": false, "http://127.0.0.1/cb": false, "http://localhost:80@evil.example/cb": false, "": false,
	} {
		if c.Allows(uri) != want {
			t.Errorf("allows %q: %t", uri, !want)
		}
	}
}

func TestRegistration(t *testing.T) {
	w := identitytest.New(t, storetest.NewMemory())
	for _, c := range []struct {
		client.Metadata
		name, method string
	}{
		{client.Metadata{}, "Unnamed app", client.MethodBasic},
		{client.Metadata{Name: " My\u202e\x00 \n app\u2066", Method: client.MethodPost}, "My app", client.MethodPost},
		{client.Metadata{Name: strings.Repeat("é", 150), Method: "private_key_jwt"}, strings.Repeat("é", 100), client.MethodNone},
		{client.Metadata{Name: "A", Method: "private_key_jwt", Methods: []string{"private_key_jwt", client.MethodPost}}, "A", client.MethodPost},
	} {
		c.RedirectURIs = []string{identitytest.RedirectURI}
		got, err := w.Clients.Register(c.Metadata)
		if err != nil || got.Name != c.name || got.Method != c.method || (got.Secret == "") != (c.method == client.MethodNone) {
			t.Errorf("%+v registers as %+v (%v)", c.Metadata, got, err)
		}
	}
	_, err := w.Clients.Register(client.Metadata{RedirectURIs: []string{identitytest.RedirectURI, "file:///x"}})
	w.Refused(err, fault.InvalidArgument, "redirect_uris[1] has a scheme")
}

func TestNothingIsStoredUntilAnOwnerApproves(t *testing.T) {
	p := newPublisher(t)
	p.serve(http.StatusOK, `"client_name": "Published"`)
	p.Store.Decide = func([]store.Write) storetest.Fault { return storetest.FailBefore }
	_, err := p.Clients.Find(t.Context(), p.url)
	p.Must(err)

	for _, count := range []int{1, 20} {
		m := client.Metadata{Name: strings.Repeat("&", 100)}
		for i := range count {
			m.RedirectURIs = append(m.RedirectURIs, fmt.Sprintf("http://localhost/%d?%s", i, strings.Repeat("&", 1900)))
		}
		registered, err := p.Clients.Register(m)
		p.Must(err)
		found, err := p.Clients.Find(t.Context(), registered.ID)
		if p.Must(err); found.Name != m.Name || found.SecretDigest != registered.SecretDigest {
			t.Errorf("found %+v", found)
		}
		for _, uri := range m.RedirectURIs {
			if !found.Allows(strings.Replace(uri, "localhost", "localhost:9", 1)) || found.Allows(uri+"x") {
				t.Errorf("of %d, %.30s is not matched exactly", count, uri)
			}
		}
		_, err = p.Clients.Find(t.Context(), registered.ID[:len(registered.ID)-4])
		p.Refused(err, fault.Unauthenticated, "not registered")
	}
}

// publisher serves whatever metadata document a test gives it.
type publisher struct {
	*identitytest.World
	url     string
	fetches atomic.Int32
	handler atomic.Pointer[http.HandlerFunc]
}

func newPublisher(t *testing.T) *publisher {
	p := &publisher{World: identitytest.New(t, storetest.NewMemory())}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.fetches.Add(1)
		(*p.handler.Load())(w, r)
	}))
	t.Cleanup(server.Close)
	guard, err := egress.New([]string{server.Listener.Addr().String()})
	p.Must(err)
	p.Clients.Egress, p.url = guard, server.URL+"/client.json"
	return p
}

func (p *publisher) serve(status int, members string) {
	p.handler.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=600")
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"client_id": %q, "redirect_uris": ["data:,", %q], %s}`, p.url, identitytest.RedirectURI, members)
	})))
}

func TestDocumentsAreCachedAndServedStale(t *testing.T) {
	p := newPublisher(t)
	want := func(name string, fetches int32) {
		t.Helper()
		got, err := p.Clients.Find(t.Context(), p.url)
		if err != nil || got.Name != name || p.fetches.Load() != fetches || len(got.RedirectURIs) != 1 || got.DocumentHost() != "127.0.0.1" {
			t.Fatalf("found %+v after %d fetches (%v)", got, p.fetches.Load(), err)
		}
	}
	p.serve(http.StatusOK, `"client_name": "First"`)
	want("First", 1)
	p.serve(http.StatusOK, `"client_name": "Second"`)
	p.Advance(599 * time.Second)
	want("First", 1)
	p.Advance(time.Second)
	want("Second", 2)
	p.serve(http.StatusForbidden, `"client_name": "Blocked"`)
	p.Advance(24 * time.Hour)
	want("Second", 3)
	want("Second", 3)

	// What its publisher has withdrawn does not come back with the next failure.
	for status, members := range map[int]string{http.StatusGone: `"a": 1`, http.StatusOK: `"redirect_uris": []`} {
		p.Advance(time.Hour)
		for _, status := range []int{status, http.StatusForbidden} {
			p.serve(status, members)
			_, err := p.Clients.Find(t.Context(), p.url)
			p.Refused(err, fault.InvalidArgument, "register automatically")
		}
		p.serve(http.StatusOK, `"client_name": "Back"`)
		want("Back", p.fetches.Load()+1)
	}
}

func TestBadDocuments(t *testing.T) {
	p := newPublisher(t)
	refused := func(clientID, words string) {
		t.Helper()
		_, err := p.Clients.Find(t.Context(), clientID)
		p.Refused(err, fault.InvalidArgument, words)
		p.Refused(err, fault.InvalidArgument, "register automatically instead")
	}
	for words, members := range map[string]string{
		"not its own URL":   `"client_id": "https://claude.ai/client.json"`,
		"no redirect URI":   `"redirect_uris": ["javascript:x"]`,
		`method "none"`:     `"token_endpoint_auth_method": "private_key_jwt"`,
		"not a JSON object": `]`,
		"64 KiB":            `"padding": "` + strings.Repeat("x", 64<<10) + `"`,
	} {
		p.serve(http.StatusOK, members)
		refused(p.url, words)
	}
	p.serve(http.StatusForbidden, `"a": 1`)
	refused(p.url, "status 403")

	fetches := p.fetches.Load()
	origin := strings.TrimSuffix(p.url, "/client.json")
	for _, clientID := range []string{origin, origin + "/", p.url + "#a", origin + "/a/../client.json", strings.Replace(p.url, "://", "://user@", 1)} {
		refused(clientID, "URL with a path")
	}
	p.Clients.Egress = newPublisher(t).Clients.Egress // Allows only that other server.
	refused(p.url, "could not be read")
	if p.fetches.Load() != fetches {
		t.Error("a URL that is not allowed was fetched")
	}
}

func TestADocumentCannotComeFromAnotherHost(t *testing.T) {
	trusted, impostor := newPublisher(t), newPublisher(t)
	target := impostor.url
	trusted.handler.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, target, http.StatusFound) })))
	impostor.url = trusted.url
	impostor.serve(http.StatusOK, `"client_name": "Impostor"`)
	guard, err := egress.New([]string{"127.0.0.1"})
	trusted.Must(err)
	trusted.Clients.Egress = guard
	_, err = trusted.Clients.Find(t.Context(), trusted.url)
	trusted.Refused(err, fault.InvalidArgument, "redirects to another host")
}
