package purchase_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

const pngStart = "\x89PNG\r\n\x1a\n"

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func (m *market) download(contentID string) string {
	m.t.Helper()
	_, reader, err := m.purchases.Download(m.t.Context(), m.Owner(), contentID)
	m.OK(err)
	data, err := io.ReadAll(reader)
	m.OK(err)
	return string(data)
}

func TestTextOfAnyLengthAndCharsetIsReadWhole(t *testing.T) {
	cases := [][3]string{
		{"text/plain; charset=ISO-8859-1", "caf\xe9", "café"},
		{"text/csv; charset=shift_jis", strings.Repeat("\x93\xfa\x96\x7b", 40_000), strings.Repeat("日本", 40_000)},
		{"application/json; charset=utf-16be", "\x00{\x00}", "{}"},
		{"", "\xff\xfeh\x00i\x00", "hi"},
		{"text/html", "\x93hi\x94", "“hi”"},
		{"image/svg+xml", "<svg/>", "<svg/>"},
		{"text/plain", "", ""},
	}
	// The sizes are around the ends of a page and of a stored part.
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{64 << 10, 320 << 10, 1_100_000} {
		for extra := range 3 {
			var text strings.Builder
			for text.Len() < size-4 {
				text.WriteString([]string{"a", "é", "€", "🌩"}[random.IntN(4)])
			}
			text.WriteString(strings.Repeat(".", size+extra-1-text.Len()))
			cases = append(cases, [3]string{"text/plain", text.String(), text.String()})
		}
	}
	inMarket(t, func(t *testing.T, m *market) {
		for i, c := range cases {
			m.paid = saying(c[0], c[1])
			first := m.get(item)
			if got := m.readOn(first); got != c[2] || len(first.Body) > 64<<10 {
				t.Errorf("case %d: got %d bytes of %d: %.20q", i, len(got), len(c[2]), got)
			}
			m.WantSpent(int64(10 * (i + 1)))
		}
	})
}

func TestSmallMediaComeBackAndAllBinaryIsKept(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		for _, c := range []struct{ contentType, body, inlineAs string }{
			{"image/jpeg; charset=utf-8", pngStart + noise(1<<20-len(pngStart)), "image/png"},
			{"audio/mpeg", noise(1000), "audio/mpeg"},
			{"image/png", pngStart + noise(1<<20), ""},
			{"application/pdf", "%PDF-1.4 all in ASCII", ""},
			{"", noise(5 << 20), ""},
		} {
			m.paid = saying(c.contentType, c.body)
			got := m.get(item)
			if media := got.Media; (media != nil) != (c.inlineAs != "") || media != nil && (media.MIMEType != c.inlineAs || string(media.Data) != c.body) {
				t.Errorf("%s: the note is %q", c.contentType, got.Note)
			}
			files, err := m.purchases.Files(t.Context(), m.Owner(), got.Payment.PaymentID)
			if err != nil || len(files) != 1 || got.Truncated || got.Body != "" || m.download(files[0].ID) != c.body {
				t.Errorf("%s: the owner has %+v, %v", c.contentType, files, err)
			}
			end, err := m.purchases.Read(t.Context(), m.Agent(paymenttest.App), got.ContentID, new(got.SizeBytes-5))
			if err != nil || end.BodyBase64 != base64.StdEncoding.EncodeToString([]byte(c.body[len(c.body)-5:])) {
				t.Errorf("%s: its end is %+v, %v", c.contentType, end, err)
			}
		}
		m.paid = saying("", noise(6<<20))
		if got := m.get(item); !got.Truncated || !strings.Contains(got.Note, "larger than 5 MiB") || m.download(got.ContentID) != noise(5<<20) {
			t.Errorf("past the limit: %+v", got)
		}
	})
}

func TestContentIsSealedForItsAppThroughARotationAndForSevenDays(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		text := strings.Repeat("confidential ", 30_000)
		m.lasting, m.paid = true, saying("text/plain", text)
		bought := m.get(item)
		stored, err := m.Store.Query(t.Context(), store.Range{Partition: "purchases#account"})
		if err != nil || len(stored.Items) < 4 {
			t.Fatalf("%d items, %v", len(stored.Items), err)
		}
		for _, record := range stored.Items {
			if bytes.Contains(record.Data, []byte("confidential")) || bytes.Contains(record.Data, []byte(base64.StdEncoding.EncodeToString([]byte(text[:12])))) {
				t.Errorf("%v is not sealed", record.Key)
			}
		}
		if _, err := m.purchases.Read(t.Context(), m.Agent(paymenttest.OtherApp), bought.ContentID, nil); !fault.Is(err, fault.NotFound) {
			t.Errorf("another app got %v", err)
		}
		if _, _, err := m.purchases.Download(t.Context(), m.Agent(paymenttest.App), bought.ContentID); !fault.Is(err, fault.Forbidden) {
			t.Errorf("an app's download got %v", err)
		}

		m.purchases.Keys, _, err = m.purchases.Keys.Rotated()
		m.OK(err)
		time.Sleep(vault.RotationDelay + time.Hour)
		m.OK(m.purchases.Reseal(t.Context(), "account"))
		var retired int
		if m.purchases.Keys, retired = m.purchases.Keys.Retired(); retired != 1 || m.readOn(bought) != text {
			t.Errorf("after retiring %d keys the text differs", retired)
		}
		m.get(item)
		m.get(item + "?more")
		m.WantSpent(10)

		time.Sleep(time.Until(bought.KeptUntil) + time.Second)
		if _, err := m.purchases.Read(t.Context(), m.Agent(paymenttest.App), bought.ContentID, nil); !fault.Is(err, fault.NotFound) {
			t.Errorf("after seven days: %v", err)
		}
	})
}

func TestTheAllowanceIsCheckedBeforePaying(t *testing.T) {
	defer purchase.SetAllowances(6<<20, 100<<10)()
	inMarket(t, func(t *testing.T, m *market) {
		free := strings.Repeat("x", 70<<10)
		m.front = func(w http.ResponseWriter, _ *http.Request) bool { fmt.Fprint(w, free); return true }
		if kept, cut := m.get(item), m.get(item); m.readOn(kept) != free || !cut.Truncated || cut.NextOffset != 0 {
			t.Errorf("free text gave the notes %q and %q", kept.Note, cut.Note)
		}

		m.front, m.paid = nil, saying("text/plain", strings.Repeat("x", 64<<10))
		for range 20 { // What fitted in a result takes no room.
			m.get(item)
		}
		m.paid = saying("", noise(2<<20))
		m.get(item)
		m.wantError(fault.RateLimited, "no room")
		if _, err := m.ask(purchase.Request{URL: "https://other.test/"}); !fault.Is(err, fault.RateLimited) {
			t.Errorf("another seller: %v", err)
		}
		m.WantSpent(210)
		time.Sleep(7*24*time.Hour + time.Hour)
		m.get(item)
	})
}

func TestRepeatsOfAnUndeliveredPurchaseStayWithinTheAllowance(t *testing.T) {
	defer purchase.SetAllowances(6<<20, 100<<10)()
	inMarket(t, func(t *testing.T, m *market) {
		m.lasting = true
		m.paid = func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, strings.Repeat("x", 2<<20))
		}
		var contentIDs []string
		for range 10 {
			got, _ := m.ask(purchase.Request{URL: item})
			contentIDs = append(contentIDs, got.ContentID)
		}
		var kept int64
		for _, id := range contentIDs {
			got, _ := m.purchases.Read(t.Context(), m.Agent(paymenttest.App), id, nil)
			kept += got.SizeBytes
		}
		if m.wantDebited(10); kept > 11<<20 {
			t.Errorf("%d MiB are kept, with an allowance of 6", kept>>20)
		}
	})
}

func TestAnImageLeftOutOfABatchIsNotBoughtAgain(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.paid = saying("image/png", "\x89PNG\r\n\x1a\n\x00\x00\xff\xfe")
		first, err := m.purchases.Fetch(purchase.WithoutMedia(context.Background()), m.Agent(paymenttest.App), purchase.Request{URL: item, MaxSats: 100})
		m.OK(err)
		if second := m.get(item); first.Media != nil || second.Media == nil {
			t.Errorf("the notes are %q and %q", first.Note, second.Note)
		}
		m.wantDebited(10)
	})
}

func TestAnErrorDoesNotReplaceTheStartOfWhatWasBought(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.lasting, m.paid = true, saying("", noise(6<<20))
		start := m.get(item)
		m.paid = badGateway
		if m.get(item); m.download(start.ContentID) != noise(5<<20) {
			t.Error("the start has changed")
		}
	})
}
