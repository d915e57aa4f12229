package purchase_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
)

// jobShop sells credentials that each start one job by POST, and open only that job's page.
func jobShop(m *market, start func(w http.ResponseWriter, r *http.Request, page string)) (done map[string]bool) {
	m.lasting = true
	jobOf, done := map[string]string{}, map[string]bool{}
	m.paid = func(w http.ResponseWriter, r *http.Request) {
		switch token := tokenOf(r); {
		case r.Method == http.MethodPost && jobOf[token] != "":
			m.challenge(w, r)
		case r.Method == http.MethodPost:
			jobOf[token] = fmt.Sprint("/jobs/", len(jobOf)+1)
			start(w, r, jobOf[token])
		case jobOf[token] != r.URL.Path:
			w.WriteHeader(http.StatusForbidden)
		case !done[r.URL.Path]:
			w.WriteHeader(http.StatusAccepted)
		default:
			fmt.Fprint(w, "content")
		}
	}
	return done
}

func accepted(w http.ResponseWriter, _ *http.Request, page string) {
	w.Header().Set("Location", page)
	w.WriteHeader(http.StatusAccepted)
}

func post(m *market, path, body string) purchase.Result {
	got, _ := m.ask(purchase.Request{URL: "https://shop.test" + path, Method: "POST", Body: body})
	time.Sleep(time.Minute)
	return got
}

func wantPage(t *testing.T, m *market, url string) {
	t.Helper()
	if got := m.insist(purchase.Request{URL: url}, 4); got.Body != "content" {
		t.Errorf("never had: %d %s", got.HTTPStatus, got.Note)
	}
}

func TestAJobNamedOnlyInTheBodyKeepsItsCredential(t *testing.T) {
	for _, status := range []int{200, 201, 202} {
		for _, jobs := range []int{1, 2} {
			t.Run(fmt.Sprint(status, "x", jobs), func(t *testing.T) {
				inMarket(t, func(t *testing.T, m *market) {
					done := jobShop(m, func(w http.ResponseWriter, _ *http.Request, page string) {
						w.WriteHeader(status)
						fmt.Fprintf(w, `{"status":"queued","poll":%q}`, page)
					})
					for i := range jobs {
						post(m, "/item", fmt.Sprint(i))
					}
					done["/jobs/1"] = true
					wantPage(t, m, "https://shop.test/jobs/1")
					m.wantDebited(int64(10 * jobs))
				})
			})
		}
	}
}

func TestFinishedJobsDoNotPushOutASlowOne(t *testing.T) {
	for _, quick := range []int{3, 4} {
		t.Run(fmt.Sprint(quick), func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				done := jobShop(m, accepted)
				slow := post(m, "/video", "fox")
				for i := range quick {
					got := post(m, "/image", fmt.Sprint(i))
					done[strings.TrimPrefix(got.Location, "https://shop.test")] = true
					wantPage(t, m, got.Location)
				}
				done["/jobs/1"] = true
				wantPage(t, m, slow.Location)
				m.wantDebited(int64(10 + 10*quick))
			})
		})
	}
}

// The seller has a lasting credential for /data, and single downloads by a redirect within the origin.
func TestUsedUpCredentialsDoNotPushOutALastingOne(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		soldFor := map[string]string{}
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			token := tokenOf(r)
			was := soldFor[token]
			if was == "" {
				soldFor[token] = r.URL.Path
			}
			switch {
			case r.URL.Path == "/file", r.URL.Path == "/data" && soldFor[token] == "/data":
				fmt.Fprint(w, "content")
			case r.URL.Path == "/item" && was == "":
				redirectingTo("/file")(w, r)
			default:
				m.challenge(w, r)
			}
		}
		m.get("https://shop.test/data?q=1")
		for i := range 4 {
			time.Sleep(time.Minute)
			m.get(fmt.Sprint(item, "?n=", i))
		}
		m.get("https://shop.test/data?q=2")
		m.wantDebited(50)
	})
}

func TestAJobsPageThatSellsNothingIsShownTheCredential(t *testing.T) {
	for _, status := range []int{401, 403} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				done := jobShop(m, accepted)
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					if r.Method == http.MethodGet && tokenOf(r) == "" {
						w.WriteHeader(status)
						return true
					}
					return false
				}
				first := post(m, "/item", "fox")
				done["/jobs/1"] = true
				wantPage(t, m, first.Location)
				m.wantDebited(10)
			})
		})
	}
}

func TestFourOpenJobsAreAllCollected(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		done := jobShop(m, accepted)
		var pages []string
		for i := range 4 {
			pages = append(pages, post(m, "/item", fmt.Sprint(i)).Location)
			m.get(pages[0])
		}
		for i, page := range pages {
			done[fmt.Sprint("/jobs/", i+1)] = true
			wantPage(t, m, page)
		}
		m.wantDebited(40)
	})
}

func TestJobsCredentialsStayAtTheirOrigin(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		jobShop(m, accepted)
		for i := range 3 {
			post(m, "/item", fmt.Sprint(i))
		}
		seen := 0
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Host != "shop.test":
				if seen++; r.Header.Get("Authorization") != "" {
					t.Errorf("%s got a credential", r.URL)
				}
				w.Header().Set(breakOff, "yes")
				fmt.Fprint(w, "con")
			case r.URL.Path == "/jobs/1" && tokenOf(r) != "":
				redirectingTo("https://"+tokenOf(r)+".cdn.test/f")(w, r)
			default:
				return false
			}
			return true
		}
		for range 3 {
			got, err := m.ask(purchase.Request{URL: "https://shop.test/jobs/1"})
			for token := range m.hostOf {
				if s := fmt.Sprintf("%+v %v", got, err); strings.Contains(s, token) {
					t.Error(s)
				}
			}
		}
		if m.wantDebited(30); seen == 0 {
			t.Error("never redirected")
		}
	})
}

// One endpoint starts jobs and reports on them. Each credential starts one job and opens only that one.
func TestAJobIsPolledWhereItWasSold(t *testing.T) {
	for _, method := range []string{"GET", "POST"} {
		for _, jobs := range []int{1, 2} {
			t.Run(fmt.Sprint(method, jobs), func(t *testing.T) {
				inMarket(t, func(t *testing.T, m *market) {
					m.lasting = true
					jobOf := map[string]string{}
					m.paid = func(w http.ResponseWriter, r *http.Request) {
						q := r.URL.RawQuery
						if method == "POST" {
							b, _ := io.ReadAll(r.Body)
							q = string(b)
						}
						switch token := tokenOf(r); {
						case strings.HasPrefix(q, "prompt=") && jobOf[token] == "":
							jobOf[token] = fmt.Sprint("job=", len(jobOf)+1)
							accepted(w, r, "/item?"+jobOf[token])
						case jobOf[token] == q:
							fmt.Fprint(w, "content")
						default:
							m.challenge(w, r)
						}
					}
					req := func(q string) purchase.Request {
						if method == "POST" {
							return purchase.Request{URL: item, Method: method, Body: q}
						}
						return purchase.Request{URL: item + "?" + q}
					}
					for i := range jobs {
						_, _ = m.ask(req(fmt.Sprint("prompt=", i)))
						time.Sleep(time.Minute)
					}
					if got := m.insist(req("job=1"), 4); got.Body != "content" {
						t.Errorf("never had: %d", got.HTTPStatus)
					}
					m.wantDebited(int64(10 * jobs))
				})
			})
		}
	}
}

// Spent credentials of other paths are never marked, so they outlive an open job's.
func TestSpentCredentialsDoNotPushOutAnOpenJob(t *testing.T) {
	for _, old := range []int{2, 3} {
		t.Run(fmt.Sprint(old), func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				done := jobShop(m, accepted)
				for i := range old {
					got := post(m, fmt.Sprint("/model/", i), "x")
					done[strings.TrimPrefix(got.Location, "https://shop.test")] = true
					wantPage(t, m, got.Location)
				}
				time.Sleep(30 * 24 * time.Hour)
				first := post(m, "/item", "fox")
				if got := m.get(first.Location); got.HTTPStatus != 202 {
					t.Fatalf("%+v", got)
				}
				post(m, "/item", "cat")
				done[strings.TrimPrefix(first.Location, "https://shop.test")] = true
				wantPage(t, m, first.Location)
				m.wantDebited(int64(10*old + 20))
			})
		})
	}
}

// A firewall answers one call 403, with or without a credential.
func TestAPassingRefusalDoesNotRetireALastingCredential(t *testing.T) {
	for _, status := range []int{401, 403, 404} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.lasting = true
				m.get(item + "?q=1")
				m.front = func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(status); return true }
				m.get(item + "?q=2")
				m.front = nil
				time.Sleep(time.Minute)
				m.get(item + "?q=2")
				m.wantDebited(10)
			})
		})
	}
}

func TestARefusalUnderAnotherMethodDoesNotRetireACredential(t *testing.T) {
	for _, posts := range []int{4, 5} {
		t.Run(fmt.Sprint(posts), func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.lasting = true
				soldFor := map[string]string{}
				m.paid = func(w http.ResponseWriter, r *http.Request) {
					was := soldFor[tokenOf(r)]
					if was == "" {
						soldFor[tokenOf(r)] = r.Method
					}
					if was == "" || was == http.MethodGet && r.Method == http.MethodGet {
						fmt.Fprint(w, "content")
					} else {
						m.challenge(w, r)
					}
				}
				m.get(item + "?page=1")
				for i := range posts {
					post(m, "/item", fmt.Sprint(i))
				}
				m.get(item + "?page=2")
				m.wantDebited(int64(10 + 10*posts))
			})
		})
	}
}

func TestTheCredentialThatWasRefusedLastIsKept(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		done := jobShop(m, accepted)
		slow := post(m, "/video", "fox")
		for i := range 5 {
			got := post(m, "/image", fmt.Sprint(i))
			done[strings.TrimPrefix(got.Location, "https://shop.test")] = true
			wantPage(t, m, got.Location)
		}
		post(m, "/video", "cat")
		done["/jobs/1"] = true
		wantPage(t, m, slow.Location)
		m.wantDebited(70)
	})
}

func TestSlowRefusalsDoNotKeepAPurchasePending(t *testing.T) {
	for _, c := range [][3]int{{7, 600, 7}, {7, 30, 7}, {7, 0, 7}, {30, 600, 2}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				m.front = func(_ http.ResponseWriter, r *http.Request) bool {
					if tokenOf(r) != "" && m.hostOf[tokenOf(r)] == "" {
						time.Sleep(time.Duration(c[0]) * time.Second)
					}
					return false
				}
				for i := range c[2] {
					var got purchase.Result
					for n := 0; n < 6 && got.Body != "content"; n++ {
						got, _ = m.ask(purchase.Request{URL: fmt.Sprint(item, "?n=", i)})
						time.Sleep(time.Duration(c[1]) * time.Second)
					}
					if got.Body != "content" {
						t.Errorf("purchase %d never made, debited %d: %s", i+1, m.Wallet.Spent().SatsUp(), got.Note)
						break
					}
				}
				time.Sleep(time.Hour)
			})
		})
	}
}

func TestASlowErrorDoesNotHideAJobsPage(t *testing.T) {
	for _, c := range [][2]int{{500, 13}, {404, 13}, {500, 1}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				done := jobShop(m, accepted)
				job := post(m, "/video", "fox")
				done["/jobs/1"] = true
				gone, shown := time.Now().Add(15*time.Minute), 0
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					switch {
					case tokenOf(r) == "":
						w.WriteHeader(http.StatusUnauthorized)
					case time.Now().After(gone):
						w.WriteHeader(http.StatusGone)
					default:
						if shown++; shown > 1 {
							return false
						}
						time.Sleep(time.Duration(c[1]) * time.Second)
						w.WriteHeader(c[0])
					}
					return true
				}
				for range 40 {
					if got, _ := m.ask(purchase.Request{URL: job.Location}); got.Body == "content" {
						return
					}
					time.Sleep(time.Minute)
				}
				t.Errorf("never had; shown %d times while it was there; debited %d", shown, m.Wallet.Spent().SatsUp())
			})
		})
	}
}

func TestASlowRefusalHoldsOnlyForItsRequest(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		m.get("https://shop.test/b")
		to := "/a"
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/latest":
				http.Redirect(w, r, to, http.StatusFound)
			case r.URL.Path == "/a" && tokenOf(r) != "":
				time.Sleep(30 * time.Second)
				m.challenge(w, r)
			default:
				return false
			}
			return true
		}
		m.get("https://shop.test/latest")
		time.Sleep(10 * time.Minute)
		to = "/b"
		m.get("https://shop.test/latest")
		m.wantDebited(10)
	})
}
