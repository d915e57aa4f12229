package egress

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// Only servers that these tests start are ever dialled. What the guard makes of
// other addresses is asked of permits, which dials nothing.

type server struct {
	*httptest.Server
	host, port  string
	connections atomic.Int32
}

func serve(t *testing.T, start func(*httptest.Server), handler http.HandlerFunc) *server {
	t.Helper()
	s := &server{Server: httptest.NewUnstartedServer(handler)}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.host = s.Listener.Addr().String()
	_, s.port, _ = net.SplitHostPort(s.host)
	start(s.Server)
	t.Cleanup(s.Close)
	return s
}

var plain, withTLS = (*httptest.Server).Start, (*httptest.Server).StartTLS

func echo(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusFound)
		return
	}
	fmt.Fprintf(w, "%s|%s|%s", r.Host, r.Header.Get("Authorization"), r.Referer())
}

func guard(t *testing.T, allowHosts ...string) *Guard {
	t.Helper()
	g, err := New(allowHosts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Client().CloseIdleConnections)
	return g
}

func get(ctx context.Context, g *Guard, location string) (*Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "proof")
	return g.Fetch(request)
}

func TestWhichAddressesMayBeDialled(t *testing.T) {
	g := guard(t)
	for _, c := range []struct {
		addresses          string
		always, whenExempt bool
	}{
		{"1.1.1.1 2606:4700::1111 ::ffff:1.1.1.1", true, true},
		{"127.0.0.1 ::1 0.0.0.0 :: 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 224.0.0.1 fc00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::", false, true},
		{"169.254.0.1 169.254.255.254 ::ffff:169.254.0.1 fe80::1 fe80::1%eth0 fd00:ec2::1", false, false},
	} {
		for address := range strings.FieldsSeq(c.addresses) {
			ip := netip.MustParseAddr(address)
			if g.permits(ip, false) != c.always || g.permits(ip, true) != c.whenExempt {
				t.Errorf("%s: permitted %t, and %t when exempt", ip, g.permits(ip, false), g.permits(ip, true))
			}
		}
	}
}

func TestAPrivateHostIsRefusedBeforeAnyConnection(t *testing.T) {
	private, allowed := serve(t, plain, echo), serve(t, plain, echo)
	g := guard(t, allowed.host)
	for _, location := range []string{
		private.URL, "https://" + private.host, "https://localhost:" + private.port, "https://[::ffff:127.0.0.1]:" + private.port,
		"ftp://" + allowed.host, allowed.URL + "?to=" + private.URL, allowed.URL + "?to=https://" + private.host,
	} {
		if _, err := get(t.Context(), g, location); !errors.Is(err, ErrRefused) || !fault.Is(err, fault.InvalidArgument) {
			t.Errorf("%s: got %v", location, err)
		}
	}
	if n := private.connections.Load(); n != 0 {
		t.Errorf("the private server saw %d connections", n)
	}
}

func TestAllowedHosts(t *testing.T) {
	s := serve(t, plain, echo)
	for allow, location := range map[string]string{s.host: s.URL, "127.0.0.1": s.URL, "LocalHost": "http://LOCALHOST:" + s.port} {
		if response, err := get(t.Context(), guard(t, allow), location); err != nil || response.Status != http.StatusOK {
			t.Errorf("allowing %q: %v", allow, err)
		}
	}
	for _, bad := range []string{"", "ws://relay.test", "relay.test/path", "user@relay.test", "relay.test:port", "::1", "169.254.0.1", "[fe80::1]:80"} {
		if _, err := New([]string{bad}); err == nil {
			t.Errorf("%q was allowed", bad)
		}
	}
	g := guard(t, "home.test:80")
	if !g.Exempt(&url.URL{Scheme: "ws", Host: "home.test"}) || g.Exempt(&url.URL{Scheme: "https", Host: "home.test"}) {
		t.Error("a scheme's default port was misread")
	}
}

func TestAnAliasIsServedByItsListener(t *testing.T) {
	s, g := serve(t, plain, echo), guard(t)
	g.Alias("tunnel.invalid", s.host)
	for _, location := range []string{"http://tunnel.invalid/a", "https://tunnel.invalid/a"} {
		response, err := get(t.Context(), g, location)
		if err != nil || string(response.Body) != "tunnel.invalid|proof|" || response.URL.String() != location {
			t.Errorf("%s: got %+v, %v", location, response, err)
		}
	}
	if _, err := get(t.Context(), g, s.URL); !errors.Is(err, ErrRefused) {
		t.Errorf("the listener's own address: %v", err)
	}
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	first, second := serve(t, plain, echo), serve(t, plain, echo)
	g := guard(t, first.host, second.host)
	for to, want := range map[string]string{
		first.URL:                       first.host + "|proof|",
		second.URL:                      second.host + "||",
		second.URL + "?to=" + first.URL: first.host + "||",
	} {
		response, err := get(t.Context(), g, first.URL+"?to="+url.QueryEscape(to))
		if err != nil || string(response.Body) != want || !strings.HasPrefix(want, response.URL.Host) {
			t.Errorf("to %s: got %+v, %v", to, response, err)
		}
	}
}

// A socket can die unnoticed, as in a frozen Lambda, and must then cost only one request.
func TestASocketThatGaveNoAnswerIsNotUsedAgain(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	s := serve(t, func(s *httptest.Server) {
		s.EnableHTTP2, s.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		s.StartTLS()
	}, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/silent" {
			giveUp()
			<-r.Context().Done()
		}
	})
	g := guard(t, s.host)
	g.client.Transport.(*transport).next.TLSClientConfig = &tls.Config{RootCAs: s.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	_, unanswered := get(ctx, g, s.URL+"/silent")
	if _, err := get(t.Context(), g, s.URL); unanswered == nil || err != nil || s.connections.Load() != 2 {
		t.Errorf("got %v and then %v, on %d connections", unanswered, err, s.connections.Load())
	}
}

func TestNoProxyIsTakenFromTheEnvironment(t *testing.T) {
	// net/http never proxies loopback, so only the setting itself can show this.
	if guard(t).client.Transport.(*transport).next.Proxy != nil {
		t.Error("a proxy would dial what the guard never sees")
	}
}

func TestFailuresNameTheCauseAndNotTheURL(t *testing.T) {
	s := serve(t, plain, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/largest":
			_, _ = w.Write(make([]byte, MaxBodyBytes))
		case "/compressed":
			w.Header().Set("Content-Encoding", "gzip")
			zipper := gzip.NewWriter(w)
			_, _ = zipper.Write(make([]byte, MaxBodyBytes+1))
			_ = zipper.Close()
		case "/loop":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		case "/slow":
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			panic(http.ErrAbortHandler)
		}
	})
	selfSigned := serve(t, withTLS, echo)
	g := guard(t, s.host, selfSigned.host)
	if response, err := get(t.Context(), g, s.URL+"/largest"); err != nil || len(response.Body) != MaxBodyBytes {
		t.Errorf("the largest answer: %v", err)
	}
	for location, cause := range map[string]string{
		s.URL + "/compressed": "larger than", s.URL + "/loop": "redirected", s.URL + "/slow": "in time", s.URL + "/abort": "broke off", selfSigned.URL: "certificate",
	} {
		timeout := time.Minute
		if cause == "in time" {
			timeout = 50 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		_, err := get(ctx, g, location+"?token=hush")
		cancel()
		if !fault.Is(err, fault.UpstreamFailed) || !strings.Contains(fault.From(err).Message, cause) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", location, err, cause)
		}
	}
}
