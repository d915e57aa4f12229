package purchase_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestAnAnswerKeepsItsLocation(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			token, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "L402 "), ":")
			w.Header().Set("Location", "/jobs/4711?t="+token)
			w.WriteHeader(http.StatusAccepted)
		}
		if got := m.get(item).Location; got != "https://shop.test/jobs/4711?t=[redacted]" {
			t.Errorf("got %q", got)
		}
	})
}

// The token works once, and is answered with a redirect.
func TestADownloadThatFailsIsTriedAgainByItsLink(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"error":      badGateway,
		"too slow":   func(http.ResponseWriter, *http.Request) { time.Sleep(190 * time.Second) },
		"broken off": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set(breakOff, "yes") },
	} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				var requests atomic.Int64
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					switch {
					case r.URL.Host != "cdn.test":
						return false
					case r.Header.Get("Authorization") != "":
						t.Error("the credential left its origin")
					case requests.Add(1) <= 2:
						fail(w, r)
					default:
						fmt.Fprint(w, "content")
					}
					return true
				}
				m.paid = func(w http.ResponseWriter, r *http.Request) {
					http.Redirect(w, r, "https://cdn.test/file?sig=4711", http.StatusSeeOther)
				}
				var got purchase.Result
				for i := 0; i < 6 && got.Body != "content"; i++ {
					got, _ = m.ask(purchase.Request{URL: item})
					time.Sleep(time.Hour)
				}
				if m.wantDebited(10); got.Body != "content" {
					t.Errorf("got %+v", got)
				}
				m.wantContent(item, 20)
			})
		})
	}
}

func TestTheOwnerCanDownloadWhatAResultRedacts(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		secret := strings.Repeat("b", 64)
		m.paid = saying("text/plain", "https://shop.test/file?secret="+secret)
		got := m.get(item)
		if strings.Contains(fmt.Sprint(got), secret) || !strings.Contains(got.Note, "owner can download") {
			t.Errorf("got %+v", got)
		}
		time.Sleep(24 * time.Hour)
		_, kept, err := m.purchases.Download(t.Context(), m.Owner(), got.ContentID)
		m.OK(err)
		if text, _ := io.ReadAll(kept); !strings.HasSuffix(string(text), secret) {
			t.Errorf("the owner got %q", text)
		}
	})
}

func TestACallThatHangsUpWhileItsReceiptIsFetchedDeliversNothing(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.Wallet.SetFaults(simnet.Faults{FeeKnownAfter: time.Hour, Times: 1})
		m.slowOnce()
		if !m.get(item).Pending {
			t.Fatal("not pending")
		}
		time.Sleep(time.Minute)
		m.Wallet.SetFaults(simnet.Faults{Offline: true})
		ctx, cancel := context.WithTimeout(context.Background(), 28*time.Second)
		defer cancel()
		time.AfterFunc(3*time.Second, cancel)
		_, _ = m.purchases.Fetch(ctx, m.Agent(paymenttest.App), purchase.Request{URL: item, MaxSats: 100})
		if ctx.Err() == nil {
			t.Fatal("the call did not wait for the wallet")
		}
		m.Wallet.SetFaults(simnet.Faults{})
		time.Sleep(5 * time.Second)
		m.get(item)
		m.wantDebited(10)
	})
}
