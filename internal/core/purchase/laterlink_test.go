package purchase_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
)

func TestAJobThatIsNotDoneIsFollowedByItsLink(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		jobs, done := 0, false
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.HasPrefix(r.URL.Path, "/jobs/") {
				return false
			}
			if done {
				fmt.Fprint(w, "content")
				return true
			}
			w.WriteHeader(http.StatusAccepted)
			fmt.Fprint(w, `{"status":"processing"}`)
			return true
		}
		m.paid = func(w http.ResponseWriter, r *http.Request) { jobs++; redirectingTo(fmt.Sprint("/jobs/x", jobs))(w, r) }
		ask := purchase.Request{URL: item, Method: "POST", Body: "x"}
		got, _ := m.ask(ask)
		if !strings.Contains(fmt.Sprint(got), "/jobs/x1") {
			t.Errorf("no link: status %d, location %q, body %q", got.HTTPStatus, got.Location, got.Body)
		}
		time.Sleep(30 * time.Second)
		done = true
		if got, _ = m.ask(ask); got.Body != "content" {
			t.Errorf("got %+v", got)
		}
		m.wantDebited(10)
	})
}

func TestALapsedLinksPageDoesNotReplaceTheFile(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		n := 0
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/login":
				fmt.Fprint(w, "Please sign in")
			case r.URL.Path != "/result/1":
				return false
			default:
				switch n++; n {
				case 1:
					w.WriteHeader(http.StatusBadGateway)
				case 2:
					saying("application/pdf", "%PDF-1.7 "+strings.Repeat("x", 200<<10))(w, r)
				default:
					http.Redirect(w, r, "/login", http.StatusFound)
				}
			}
			return true
		}
		m.paid = redirectingTo("/result/1")
		m.get(item)
		file := m.get(item)
		_, _, err := m.purchases.Download(t.Context(), m.Owner(), file.ContentID)
		m.OK(err)
		time.Sleep(time.Hour)
		m.get(item)
		files, _ := m.purchases.Files(t.Context(), m.Owner(), file.Payment.PaymentID)
		if _, _, err := m.purchases.Download(t.Context(), m.Owner(), file.ContentID); err != nil {
			t.Errorf("the whole file is gone: %v; files %+v", err, files)
		}
	})
}

func TestALaterPageDoesNotHideTheLink(t *testing.T) {
	for _, kind := range []string{"maintenance", "pricing", "large error page"} {
		t.Run(kind, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				start, downloads := time.Now(), 0
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					down := time.Since(start) < 15*time.Minute
					used := tokenOf(r) != "" && m.hostOf[tokenOf(r)] == ""
					switch {
					case r.URL.Host == "cdn.test" && down:
						w.WriteHeader(http.StatusBadGateway)
					case r.URL.Host == "cdn.test":
						downloads++
						fmt.Fprint(w, "content")
					case r.URL.Path == "/maintenance" && down:
						w.WriteHeader(http.StatusServiceUnavailable)
					case r.URL.Path == "/maintenance":
						http.Redirect(w, r, "/", http.StatusFound)
					case r.URL.Path == "/", r.URL.Path == "/pricing":
						fmt.Fprint(w, "Welcome")
					case kind == "maintenance" && down && time.Since(start) > time.Minute:
						http.Redirect(w, r, "/maintenance", http.StatusFound)
					case kind == "pricing" && used:
						http.Redirect(w, r, "/pricing", http.StatusFound)
					case kind == "large error page" && used:
						w.WriteHeader(http.StatusForbidden)
						fmt.Fprint(w, strings.Repeat("<p>no</p>", 8<<10))
					default:
						return false
					}
					return true
				}
				m.paid = redirectingTo("https://cdn.test/f")
				if got := m.insist(purchase.Request{URL: item}, 8); got.Body != "content" {
					t.Errorf("never had: %.20q, working link asked %d times", got.Body, downloads)
				}
				m.wantDebited(10)
			})
		})
	}
}

func TestALaterRedirectsLinkIsKeptToo(t *testing.T) {
	for _, kind := range []string{"one-time hop", "too long behind the credential", "too long with the token in its link"} {
		t.Run(kind, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				hops, downloads, signed := 0, 0, "https://cdn.test/f?sig=4711"
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					switch {
					case r.URL.Path == "/d/1":
						if hops++; kind == "one-time hop" && hops > 1 {
							w.WriteHeader(http.StatusGone)
						} else if tokenOf(r) == "" {
							w.WriteHeader(http.StatusUnauthorized)
						} else {
							http.Redirect(w, r, signed, http.StatusFound)
						}
					case r.URL.Host != "cdn.test":
						return false
					case kind != "one-time hop":
						w.Header().Set("Content-Type", "video/mp4")
						_, _ = w.Write(make([]byte, 6<<20))
					default:
						if downloads++; downloads == 1 {
							w.WriteHeader(http.StatusBadGateway)
						} else {
							fmt.Fprint(w, "content")
						}
					}
					return true
				}
				m.paid = redirectingTo("/d/1")
				if strings.Contains(kind, "token") {
					m.paid = func(w http.ResponseWriter, r *http.Request) {
						signed = "https://cdn.test/f?t=" + tokenOf(r)
						redirectingTo(signed)(w, r)
					}
				}
				got := m.insist(purchase.Request{URL: item}, 3)
				var owners []byte
				if _, kept, err := m.purchases.Download(t.Context(), m.Owner(), got.ContentID+".location"); err == nil {
					owners, _ = io.ReadAll(kept)
				}
				if got.Body != "content" && got.Location != signed && !bytes.Contains(owners, []byte(signed)) {
					t.Errorf("never had: status %d, location %q", got.HTTPStatus, got.Location)
				}
			})
		})
	}
}

func TestAnEarlierPaymentsLinksMakeRoom(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		sold, up := 0, false
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Host == "cdn.test" && up:
				fmt.Fprint(w, "content")
			case r.URL.Host == "cdn.test":
				w.WriteHeader(http.StatusBadGateway)
			case r.URL.Path == "/expired":
				w.WriteHeader(http.StatusForbidden)
			case tokenOf(r) != "" && m.hostOf[tokenOf(r)] == "":
				http.Redirect(w, r, "/expired", http.StatusFound)
			default:
				return false
			}
			return true
		}
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			sold++
			redirectingTo(fmt.Sprint("https://cdn.test/f", sold))(w, r)
		}
		first := m.insist(purchase.Request{URL: item}, 2)
		m.insist(repeating(first.Payment.PaymentID), 2)
		m.wantDebited(20)
		up = true
		if got := m.insist(purchase.Request{URL: item}, 4); got.Body != "content" {
			t.Errorf("never had: %d", got.HTTPStatus)
		}
	})
}

func TestFewAnswersAreKeptOfAPurchaseThatIsNeverDelivered(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.lasting = true
		size := 200 << 10
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			size--
			w.Header().Set(breakOff, "yes")
			saying("application/pdf", "%PDF-"+strings.Repeat("x", size-5))(w, r)
		}
		got := m.insist(purchase.Request{URL: item}, 8)
		files, err := m.purchases.Files(t.Context(), m.Owner(), got.Payment.PaymentID)
		if m.OK(err); len(files) != 4 || files[3].Bytes != 200<<10-1 {
			t.Errorf("want the latest and the three longest, got %+v", files)
		}
	})
}

func TestNoPageEndsAPurchaseWhoseLinkIsKept(t *testing.T) {
	for _, kind := range []string{"direct 200", "direct 202", "same link then a page"} {
		t.Run(kind, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				start, first := time.Now(), true
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					age := time.Since(start)
					outage := age > time.Minute && age < 15*time.Minute
					switch {
					case r.URL.Path == "/maintenance":
						fmt.Fprint(w, "Back soon")
					case r.URL.Host == "cdn.test" && first:
						first = false
						w.WriteHeader(http.StatusBadGateway)
					case r.URL.Host == "cdn.test" && outage:
						redirectingTo("/maintenance")(w, r)
					case r.URL.Host == "cdn.test":
						fmt.Fprint(w, "content")
					case outage && kind == "direct 200":
						fmt.Fprint(w, "Back soon")
					case outage && kind == "direct 202":
						w.WriteHeader(http.StatusAccepted)
					case outage:
						redirectingTo("https://cdn.test/f")(w, r)
					default:
						return false
					}
					return true
				}
				m.paid = redirectingTo("https://cdn.test/f")
				if got := m.insist(purchase.Request{URL: item}, 5); got.Body != "content" {
					t.Errorf("never had: %q", got.Body)
				}
				m.wantDebited(10)
			})
		})
	}
}

func TestAJobsPagesDoNotPushOutItsFile(t *testing.T) {
	for _, kind := range []string{"token in the job's link", "large pages"} {
		t.Run(kind, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				n := 0
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					if r.URL.Path != "/jobs/1" {
						return false
					}
					switch n++; {
					case n <= 3:
						pad := ""
						if kind == "large pages" {
							pad = strings.Repeat(" ", 70<<10)
						}
						w.WriteHeader(http.StatusAccepted)
						fmt.Fprintf(w, `{"status":%q}%s`, []string{"queued", "running", "finishing"}[n-1], pad)
					case n == 4:
						saying("application/pdf", "%PDF-1.7 "+strings.Repeat("x", 200<<10))(w, r)
					default:
						w.WriteHeader(http.StatusGone)
					}
					return true
				}
				m.paid = func(w http.ResponseWriter, r *http.Request) {
					if kind == "large pages" {
						redirectingTo("/jobs/1")(w, r)
					} else {
						redirectingTo("/jobs/1?token="+tokenOf(r))(w, r)
					}
				}
				var file purchase.Result
				for range 4 {
					file = m.get(item)
					time.Sleep(time.Minute)
				}
				front := m.front
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					if r.URL.Path == "/jobs/1" {
						fmt.Fprint(w, "This download has expired")
						return true
					}
					return front(w, r)
				}
				_, _ = m.ask(purchase.Request{URL: item})
				if _, _, err := m.purchases.Download(t.Context(), m.Owner(), file.ContentID); err != nil {
					files, _ := m.purchases.Files(t.Context(), m.Owner(), file.Payment.PaymentID)
					t.Errorf("the file is gone: %v; %d others are kept", err, len(files))
				}
			})
		})
	}
}

func TestLargePagesDoNotPushOutASmallFile(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		n := 0
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Host != "cdn.test" {
				return false
			}
			switch n++; n {
			case 1:
				w.WriteHeader(http.StatusBadGateway)
			case 2:
				saying("application/pdf", "%PDF-1.7 "+strings.Repeat("x", 20<<10))(w, r)
			default:
				saying("text/html", "<html>expired"+strings.Repeat(" ", 80<<10+n))(w, r)
			}
			return true
		}
		m.paid = redirectingTo("https://cdn.test/f")
		m.get(item)
		file := m.get(item)
		for i := range 8 {
			time.Sleep(time.Hour)
			m.get(item)
			if _, _, err := m.purchases.Download(t.Context(), m.Owner(), file.ContentID); err != nil {
				t.Fatalf("the file is gone after %d repeats: %v", i+1, err)
			}
		}
	})
}
