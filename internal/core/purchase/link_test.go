package purchase_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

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
				m.wantContent(item, 10)
			})
		})
	}
}

func TestALinkAtTheSellersOriginGetsTheCredentialAndTheHeaders(t *testing.T) {
	for _, needs := range []string{"Authorization", "X-Api-Key"} {
		t.Run(needs, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				n := 0
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					switch {
					case r.URL.Path != "/result/1":
						return false
					case r.Header.Get(needs) == "":
						w.WriteHeader(http.StatusUnauthorized)
					case n == 0:
						n++
						w.WriteHeader(http.StatusBadGateway)
					default:
						fmt.Fprint(w, "content")
					}
					return true
				}
				m.paid = func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/result/1", http.StatusSeeOther) }
				if m.insist(purchase.Request{URL: item, Method: "POST", Body: "x", Headers: []string{"X-Api-Key: k"}}, 3).Body != "content" {
					t.Error("never delivered")
				}
			})
		})
	}
}

func TestTheLinkIsTheSellersOwnAndNotWhereItLedThen(t *testing.T) {
	for _, kind := range []string{"signed", "maintenance"} {
		t.Run(kind, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				start := time.Now()
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					down := time.Since(start) < time.Minute
					switch r.URL.Host + r.URL.Path {
					case "files.test/d/1":
						if kind == "maintenance" && down {
							http.Redirect(w, r, "/maintenance", http.StatusFound)
						} else {
							http.Redirect(w, r, fmt.Sprint("https://cdn.test/f?until=", time.Now().Unix()+60), http.StatusFound)
						}
					case "files.test/maintenance":
						if down {
							w.WriteHeader(http.StatusServiceUnavailable)
						} else {
							http.Redirect(w, r, "/", http.StatusFound)
						}
					case "files.test/":
						fmt.Fprint(w, "Welcome to files.test")
					case "cdn.test/f":
						switch {
						case down:
							w.WriteHeader(http.StatusServiceUnavailable)
						case r.URL.Query().Get("until") < fmt.Sprint(time.Now().Unix()):
							w.WriteHeader(http.StatusForbidden)
						default:
							fmt.Fprint(w, "content")
						}
					default:
						return false
					}
					return true
				}
				m.paid = func(w http.ResponseWriter, r *http.Request) {
					http.Redirect(w, r, "https://files.test/d/1", http.StatusSeeOther)
				}
				if m.insist(purchase.Request{URL: item}, 3).Body != "content" {
					t.Error("never delivered")
				}
				m.wantDebited(10)
			})
		})
	}
}

func TestAnOutagePageDoesNotTakeTheLinksPlace(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		shown, downloads := 0, 0
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/maintenance":
				w.WriteHeader(http.StatusServiceUnavailable)
			case r.URL.Host == "cdn.test":
				if downloads++; downloads == 1 {
					w.WriteHeader(http.StatusBadGateway)
				} else {
					fmt.Fprint(w, "content")
				}
			case tokenOf(r) != "" && shown == 0:
				shown++
				http.Redirect(w, r, "/maintenance", http.StatusFound)
			default:
				return false
			}
			return true
		}
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://cdn.test/f", http.StatusSeeOther)
		}
		if m.insist(purchase.Request{URL: item}, 4).Body != "content" {
			t.Error("never delivered")
		}
	})
}

func TestADownloadThatIsTooLongGivesItsLink(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Host == "cdn.test" {
				w.Header().Set("Content-Type", "video/mp4")
				_, _ = w.Write(make([]byte, 6<<20))
			}
			return r.URL.Host == "cdn.test"
		}
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://cdn.test/f?sig=4711", http.StatusSeeOther)
		}
		got, _ := m.ask(purchase.Request{URL: item})
		_, _ = m.ask(purchase.Request{URL: item})
		if got.Location != "https://cdn.test/f?sig=4711" {
			t.Error("the link to the whole file is gone")
		}
	})
}

func TestALinksPassingErrorIsNoRefusal(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusInternalServerError} {
		inMarket(t, func(t *testing.T, m *market) {
			m.front = func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Host == "cdn.test" {
					w.WriteHeader(status)
				}
				return r.URL.Host == "cdn.test"
			}
			m.paid = func(w http.ResponseWriter, r *http.Request) {
				http.Redirect(w, r, "https://cdn.test/f", http.StatusSeeOther)
			}
			_, _ = m.ask(purchase.Request{URL: item})
			if _, err := m.ask(purchase.Request{URL: item}); fault.Is(err, fault.PossibleDuplicate) {
				t.Error("told to pay again")
			}
		})
	}
}

func TestAPageThatALapsedLinkLeadsToIsNoDelivery(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		n := 0
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/login":
				fmt.Fprint(w, "Please sign in")
			case r.URL.Path != "/result/1":
				return false
			case n > 0:
				http.Redirect(w, r, "/login", http.StatusFound)
			default:
				n++
				w.WriteHeader(http.StatusBadGateway)
			}
			return true
		}
		m.paid = func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/result/1", http.StatusSeeOther) }
		m.insist(purchase.Request{URL: item}, 3)
		m.wantDebited(10)
	})
}

func TestALinkOutlastsACrashDuringTheDownload(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		n := 0
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Host != "cdn.test" {
				return false
			}
			if n++; n == 1 {
				runtime.Goexit()
			}
			fmt.Fprint(w, "content")
			return true
		}
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://cdn.test/f", http.StatusSeeOther)
		}
		if m.insist(purchase.Request{URL: item}, 3).Body != "content" {
			t.Error("never delivered")
		}
	})
}

// A used token of another URL is redirected to the seller's pricing page.
func TestAUsedTokenThatIsRedirectedToAPageCanBePassedOver(t *testing.T) {
	for _, page := range []string{"https://shop.test/pricing", "https://www.test/pricing"} {
		inMarket(t, func(t *testing.T, m *market) {
			m.front = func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path == "/pricing" {
					fmt.Fprint(w, "Your token has expired")
				} else if k := tokenOf(r); k != "" && m.hostOf[k] == "" {
					http.Redirect(w, r, page, http.StatusFound)
				} else {
					return false
				}
				return true
			}
			m.get(item + "/a")
			shown := m.get(item + "/b")
			again := purchase.Request{URL: item + "/b", Options: payment.Options{RepeatOf: shown.Payment.PaymentID}}
			if got, _ := m.ask(again); got.Body != "content" || !strings.Contains(shown.Note, again.RepeatOf) {
				t.Errorf("got %+v after %q", got, shown.Note)
			}
		})
	}
}
