//go:build unix

package main

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// gateway is a TLS proxy, under a private authority, that can spoil answers.
type gateway struct {
	*httptest.Server
	caCertFile string
	instance   atomic.Pointer[url.URL]
	spoil      atomic.Pointer[func(http.ResponseWriter)]
}

func newGateway(t *testing.T) *gateway {
	g := &gateway{caCertFile: filepath.Join(t.TempDir(), "ca.pem")}
	proxy := e2e.Proxy(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(g.instance.Load()) }})
	g.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if spoil := g.spoil.Swap(nil); spoil != nil {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			(*spoil)(w)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	g.Config.ErrorLog = log.New(io.Discard, "", 0)
	g.StartTLS()
	t.Cleanup(g.Close)
	check(t, os.WriteFile(g.caCertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Certificate().Raw}), 0o600))
	return g
}

// serve puts an instance behind the gateway, and signs an owner in through it.
func (g *gateway) serve(t *testing.T) (*e2e.Instance, *script.Owner) {
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.Endpoint = g.URL })
	front, _ := url.Parse(in.URL)
	g.instance.Store(front)
	owner := &script.Owner{Browser: script.NewBrowser(g.URL), Key: nostrkey.Generate(), Now: in.Now}
	owner.Client.Transport = g.Client().Transport
	check(t, owner.SignIn(t.Context()))
	return in, owner
}
