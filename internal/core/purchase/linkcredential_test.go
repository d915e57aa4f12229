package purchase_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
)

// A lasting token guards the whole host. The job's page says where the result will be.
func TestFollowingAJobsLocationUsesItsCredential(t *testing.T) {
	for _, kind := range []string{"direct 202", "redirected 202"} {
		t.Run(kind, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.lasting = true
				done := false
				m.paid = func(w http.ResponseWriter, r *http.Request) {
					switch {
					case r.URL.Path == "/item" && kind == "direct 202":
						w.Header().Set("Location", "/jobs/1")
						w.WriteHeader(http.StatusAccepted)
					case r.URL.Path == "/item":
						redirectingTo("/jobs/1")(w, r)
					case !done:
						w.WriteHeader(http.StatusAccepted)
						fmt.Fprint(w, `{"status":"processing"}`)
					default:
						fmt.Fprint(w, "content")
					}
				}
				got, _ := m.ask(purchase.Request{URL: item, Method: "POST", Body: "x"})
				time.Sleep(30 * time.Second)
				done = true
				m.wantContent(got.Location, 10)
				m.wantDebited(10)
			})
		})
	}
}

func TestALinkThatFailedIsNotGivenToBeBoughtAgain(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		ready := false
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/item":
				redirectingTo("/files/1")(w, r)
			case !ready:
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				fmt.Fprint(w, "content")
			}
		}
		got := m.get(item)
		time.Sleep(time.Minute)
		if ready = true; got.Location != "" {
			m.get(got.Location)
		} else {
			m.get(item)
		}
		m.wantDebited(10)
	})
}

func TestALastingCredentialOpensItsOriginAfterAFailedDownload(t *testing.T) {
	for _, failures := range []int{0, 1} {
		t.Run(fmt.Sprint(failures), func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.lasting = true
				signed, downloads := 0, 0
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					if r.URL.Host != "cdn.test" {
						return false
					}
					if downloads++; downloads <= failures {
						w.WriteHeader(http.StatusBadGateway)
					} else {
						fmt.Fprint(w, "content")
					}
					return true
				}
				m.paid = func(w http.ResponseWriter, r *http.Request) {
					signed++
					redirectingTo(fmt.Sprint("https://cdn.test/f?sig=", signed))(w, r)
				}
				for range 12 {
					m.get(item)
					time.Sleep(time.Minute)
				}
				m.get(item + "/other")
				m.wantDebited(10)
			})
		})
	}
}

func TestATokenInALinkIsHidden(t *testing.T) {
	const token = "AgEEbHNhdAJCAAD+9x/abcDEFghiJKLmnoPQRstuVWXyz0123456789+Zm9vYmFy/w=="
	q := url.QueryEscape
	for name, link := range map[string]string{
		"once": "https://cdn.test/f?t=" + q(token),
		"path": "https://cdn.test/f/" + url.PathEscape(token),
		"next": "https://cdn.test/login?next=" + q("/f?t="+q(token)),
	} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					switch {
					case r.URL.Host == "cdn.test":
						fmt.Fprint(w, "page")
					case r.Header.Get("Authorization") != "":
						redirectingTo(link)(w, r)
					default:
						w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon=%q, invoice=%q`, token, m.Invoice(10).Text))
						w.WriteHeader(http.StatusPaymentRequired)
					}
					return true
				}
				got := m.get(item)
				plain, _ := url.PathUnescape(got.Location)
				plain, _ = url.PathUnescape(plain)
				if strings.Contains(plain, token) {
					t.Errorf("the agent has the token: %s (preimage too: %v)", got.Location, got.Payment.Preimage != nil)
				}
			})
		})
	}
}

func TestKeptLinksCarryNothingToAnotherOrigin(t *testing.T) {
	for _, away := range []string{"https://cdn.test/a", "https://u:p@cdn.test/a", "https://sub.shop.test/a", "https://shop.test:8443/a"} {
		inMarket(t, func(t *testing.T, m *market) {
			seen := 0
			m.front = func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path == "/item" {
					return false
				}
				if r.URL.Path == "/hop" {
					redirectingTo(away)(w, r)
					return true
				}
				if seen++; strings.HasPrefix(r.Header.Get("Authorization"), "L402") || r.Header.Get("X-Api-Key") != "" {
					t.Errorf("%s got %v", r.URL, r.Header)
				}
				switch r.URL.Path {
				case "/a":
					redirectingTo("/b")(w, r)
				case "/b":
					redirectingTo("https://shop.test/back")(w, r)
				default:
					w.WriteHeader(http.StatusBadGateway)
				}
				return true
			}
			m.paid = redirectingTo("/hop")
			m.insist(purchase.Request{URL: item, Headers: []string{"X-Api-Key: k"}}, 4)
			if m.wantDebited(10); seen == 0 {
				t.Errorf("%s was never asked", away)
			}
		})
	}
}

func TestTheLinkOfABrokenDownloadIsNotGivenToBeBoughtAgain(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		n := 0
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/item" {
				redirectingTo("/files/1")(w, r)
			} else if n++; n == 1 {
				w.Header().Set(breakOff, "yes")
				fmt.Fprint(w, "con")
			} else {
				fmt.Fprint(w, "content")
			}
		}
		got, _ := m.ask(purchase.Request{URL: item})
		if got.Location != "" {
			m.get(got.Location)
		}
		m.wantDebited(10)
	})
}

func TestAnotherURLOfAnOwedJobTriesItsLink(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		done := false
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/alias":
				redirectingTo("/item")(w, r)
			case r.URL.Path == "/pricing":
				fmt.Fprint(w, "Welcome")
			case r.URL.Path == "/jobs/1" && done:
				fmt.Fprint(w, "content")
			case r.URL.Path == "/jobs/1":
				w.WriteHeader(http.StatusAccepted)
			case tokenOf(r) != "" && m.hostOf[tokenOf(r)] == "":
				redirectingTo("/pricing")(w, r)
			default:
				return false
			}
			return true
		}
		m.paid = redirectingTo("/jobs/1")
		m.get(item)
		done = true
		alias := purchase.Request{URL: "https://shop.test/alias"}
		if got := m.insist(alias, 6); got.Body != "content" {
			t.Errorf("never had by the alias: %q, %s", got.Body, got.Note)
		}
		m.wantDebited(10)
	})
}

// /latest led to /item, and now leads to /item2.
func TestAnOwedCredentialOfAnotherRequestIsStillTried(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		to := "/item"
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/latest" {
				redirectingTo(to)(w, r)
			}
			return r.URL.Path == "/latest"
		}
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/item2" {
				fmt.Fprint(w, strings.Repeat("x", 6<<20))
			} else {
				fmt.Fprint(w, "content")
			}
		}
		m.get("https://shop.test/latest")
		time.Sleep(time.Hour)
		m.lapseTokens()
		to = "/item2"
		m.get("https://shop.test/latest")
		m.wantDebited(20)
		time.Sleep(time.Hour)
		m.get(item)
		m.wantDebited(20)
	})
}

func TestAnotherURLOfAnOwedJobBorrowsNoOtherCredential(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.get(item + "/earlier")
		done := false
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/alias":
				redirectingTo("/item")(w, r)
			case r.URL.Path == "/pricing":
				fmt.Fprint(w, "Welcome")
			case r.URL.Path == "/jobs/1" && done:
				fmt.Fprint(w, "content")
			case r.URL.Path == "/jobs/1":
				w.WriteHeader(http.StatusAccepted)
			case tokenOf(r) != "" && m.hostOf[tokenOf(r)] == "":
				redirectingTo("/pricing")(w, r)
			default:
				return false
			}
			return true
		}
		m.paid = redirectingTo("/jobs/1")
		page := m.get(item)
		_, _ = m.ask(repeating(page.Payment.PaymentID)) // As its note advises.
		m.wantDebited(20)
		done = true
		got := m.insist(purchase.Request{URL: "https://shop.test/alias"}, 6)
		if got.Body != "content" {
			t.Errorf("never had by the alias: %q, %s", got.Body, got.Note)
		}
		m.wantDebited(20)
	})
}

// The credential starts one job, and opens that job's page.
func TestACredentialThatOpensItsJobIsNotForgotten(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		started, status := map[string]bool{}, http.StatusAccepted
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/item" && started[tokenOf(r)]:
				m.challenge(w, r)
			case r.URL.Path == "/item":
				started[tokenOf(r)] = true
				redirectingTo("/jobs/1")(w, r)
			case status != http.StatusOK:
				w.WriteHeader(status)
			default:
				fmt.Fprint(w, "content")
			}
		}
		first := m.get(item)
		status = http.StatusBadGateway
		_, _ = m.ask(purchase.Request{URL: item})
		status = http.StatusOK
		m.wantContent(first.Location, 10)
		m.wantDebited(10)
	})
}

// A credential starts one job, and opens only that job's page.
func TestASecondJobDoesNotDropTheFirstsCredential(t *testing.T) {
	for _, kind := range []string{"redirected", "direct"} {
		for _, jobs := range []int{1, 2} {
			t.Run(fmt.Sprint(kind, jobs), func(t *testing.T) {
				inMarket(t, func(t *testing.T, m *market) {
					m.lasting = true
					jobOf, done := map[string]string{}, false
					m.paid = func(w http.ResponseWriter, r *http.Request) {
						token := tokenOf(r)
						switch {
						case r.URL.Path == "/item" && jobOf[token] != "":
							m.challenge(w, r)
						case r.URL.Path == "/item":
							jobOf[token] = fmt.Sprint("/jobs/", len(jobOf)+1)
							if kind == "direct" {
								w.Header().Set("Location", jobOf[token])
								w.WriteHeader(http.StatusAccepted)
							} else {
								redirectingTo(jobOf[token])(w, r)
							}
						case jobOf[token] != r.URL.Path:
							w.WriteHeader(http.StatusForbidden)
						case !done:
							w.WriteHeader(http.StatusAccepted)
						default:
							fmt.Fprint(w, "content")
						}
					}
					first, _ := m.ask(purchase.Request{URL: item, Method: "POST", Body: "fox"})
					if jobs == 2 {
						_, _ = m.ask(purchase.Request{URL: item, Method: "POST", Body: "owl"})
					}
					time.Sleep(time.Minute)
					done = true
					got, err := m.ask(purchase.Request{URL: first.Location})
					if got.Body != "content" {
						t.Errorf("location %s: %d %v", first.Location, got.HTTPStatus, err)
					}
					m.wantDebited(int64(10 * jobs))
				})
			})
		}
	}
}

func TestATokenInTheHostOfACutDownloadIsHidden(t *testing.T) {
	const token = "9f86d081884c7d659a2feaa0c55ad015"
	for _, kind := range []string{"too long", "broken"} {
		t.Run(kind, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				used := false
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					switch {
					case r.URL.Host != "shop.test" && kind == "broken":
						w.Header().Set(breakOff, "yes")
						fmt.Fprint(w, "con")
					case r.URL.Host != "shop.test":
						fmt.Fprint(w, strings.Repeat("x", 6<<20))
					case tokenOf(r) != "" && !used:
						used = true
						redirectingTo("https://"+token+".cdn.test/f")(w, r)
					default:
						w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon=%q, invoice=%q`, token, m.Invoice(10).Text))
						w.WriteHeader(http.StatusPaymentRequired)
					}
					return true
				}
				for i := range 2 {
					got, err := m.ask(purchase.Request{URL: item})
					if s := fmt.Sprint(got.Note, err); strings.Contains(s, token) {
						t.Errorf("call %d: %s", i+1, s)
					}
				}
			})
		})
	}
}
