package purchase_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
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

func TestAnEscapedTokenIsHidden(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		const token = "AgEEbHNhdAJC+AAB3/xyzSECRETmacaroon0123456789abc=="
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if tokenOf(r) == "" {
				w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon=%q, invoice=%q`, token, m.Invoice(10).Text))
				w.WriteHeader(http.StatusPaymentRequired)
			} else {
				w.Header().Set("Location", "/jobs/1?t="+url.QueryEscape(tokenOf(r)))
				fmt.Fprintf(w, `["%s", "%s"]`, strings.NewReplacer("/", `\/`, "+", `\u002B`).Replace(token), strings.TrimRight(token, "="))
			}
			return true
		}
		got, _ := m.ask(purchase.Request{URL: item})
		if got.Location != "https://shop.test/jobs/1?t=[redacted]" || got.Body != `["[redacted]", "[redacted]"]` {
			t.Errorf("got %+v", got)
		}
	})
}

func TestTheOwnerCanDownloadWhatAResultRedacts(t *testing.T) {
	for _, where := range []string{"location", "body"} {
		for _, what := range []string{"secret", "token"} {
			t.Run(what+" in the "+where, func(t *testing.T) {
				inMarket(t, func(t *testing.T, m *market) {
					secret := strings.Repeat("b", 32)
					m.paid = func(w http.ResponseWriter, r *http.Request) {
						if what == "token" {
							secret = tokenOf(r)
						}
						if link := "https://shop.test/file?" + what + "=" + secret; where == "body" {
							saying("text/plain", link)(w, r)
						} else {
							w.Header().Set("Location", link)
						}
					}
					got := m.get(item)
					if strings.Contains(fmt.Sprint(got), secret) || !strings.Contains(got.Note, "owner can download") {
						t.Errorf("got %+v", got)
					}
					time.Sleep(24 * time.Hour)
					files, err := m.purchases.Files(t.Context(), m.Owner(), got.Payment.PaymentID)
					m.OK(err)
					file, kept, err := m.purchases.Download(t.Context(), m.Owner(), files[len(files)-1].ID)
					m.OK(err)
					if text, _ := io.ReadAll(kept); !strings.Contains(string(text), secret) || file.Bytes != int64(len(text)) {
						t.Errorf("the owner got %q as %+v", text, file)
					}
				})
			})
		}
	}
}

func TestBinaryThatStartsLikeAByteOrderMarkIsKeptAsItIs(t *testing.T) {
	for _, first := range []int16{-257, -2} {
		for _, contentType := range []string{"audio/pcm", "application/octet-stream", ""} {
			t.Run(fmt.Sprint(contentType, first), func(t *testing.T) {
				inMarket(t, func(t *testing.T, m *market) {
					pcm := binary.LittleEndian.AppendUint16(nil, uint16(first))
					for i := range 48000 {
						pcm = binary.LittleEndian.AppendUint16(pcm, uint16(int16(9000*math.Sin(float64(i)/9))))
					}
					m.paid = saying(contentType, string(pcm))
					got := m.get(item)
					_, kept, err := m.purchases.Download(t.Context(), m.Owner(), got.ContentID)
					m.OK(err)
					if all, _ := io.ReadAll(kept); !bytes.Equal(all, pcm) {
						t.Errorf("sent %d bytes, kept %d with %d U+FFFD", len(pcm), len(all), bytes.Count(all, []byte("\uFFFD")))
					}
				})
			})
		}
	}
}

func TestADryRunAfterADeliveryGivesTheNextPrice(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.get(item)
		got, err := m.ask(purchase.Request{URL: item, Options: payment.Options{DryRun: true}})
		if err != nil || got.Payment.Status != payment.DryRun {
			t.Errorf("got %+v, %v", got.Payment, err)
		}
		m.wantDebited(10)
	})
}

func TestATokenInLongUTF16IsHidden(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			saying("text/csv; charset=utf-16le", strings.Join(strings.Split(tokenOf(r), ""), "\x00")+strings.Repeat("\x00.", 1<<20)+"\x00")(w, r)
		}
		if got := m.get(item); !strings.HasPrefix(got.Body, "[redacted]...") {
			t.Errorf("got %.90q", got.Body)
		}
	})
}

func TestATokenInUTF16IsHidden(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		var token string
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			token = tokenOf(r)
			body := "\xff\xfe" + strings.Join(strings.Split("token="+token, ""), "\x00") + "\x00"
			saying("text/plain", body)(w, r)
		}
		if got := m.get(item); got.Body != "token=[redacted]" {
			t.Errorf("the agent has the token: %q", got.Body)
		} else if whole := m.download(got.ContentID); whole != "token="+token {
			t.Errorf("the owner has %q", whole)
		}
	})
}
