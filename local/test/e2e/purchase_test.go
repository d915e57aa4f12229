package e2e_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"image/png"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/local/sandbox/shop"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

type purchased struct {
	ContentID, Body string
	NextOffset      int64
	Pending         bool
	SuccessAction   struct{ Secret string }
}

func purchaseIn(t *testing.T, result e2e.Result) (p purchased) {
	t.Helper()
	if err := result.Decode(&p); err != nil || result.IsError {
		t.Fatalf("got %s, %v", result, err)
	}
	return p
}

// answerPaidWith has the shop take payment as usual, and send something else for it.
func answerPaidWith(in *e2e.Instance, contentType, body string) {
	in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") == "" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, body)
	})
}

func TestWhatIsBoughtReachesTheAgentAndTheOwner(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		agent := owner.Connect(e2e.Consent{})

		picture, _ := fetch(agent, in.Shop.ImageURL(), 100).Media.(*mcp.ImageContent)
		if picture == nil || picture.MIMEType != "image/png" {
			t.Fatalf("the picture is %+v", picture)
		}
		if _, err := png.Decode(bytes.NewReader(picture.Data)); err != nil {
			t.Error(err)
		}

		call := e2e.Args{"name": "l402_fetch", "arguments": e2e.Args{"url": in.Shop.ImageURL(), "maxSats": 100}}
		batch := in.Do(http.MethodPost, "/api/mcp", []e2e.Args{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}, {"jsonrpc": "2.0", "id": 2, "method": "ping"}},
			"Authorization", "Bearer "+agent.Token, "Accept", "application/json, text/event-stream").Body
		if !strings.Contains(batch, `"contentId"`) || strings.Contains(batch, `"type":"image"`) {
			t.Errorf("a batch gave %.500s", batch)
		}
		if spent := wallet.Spent(); fetch(agent, in.Shop.ImageURL(), 100).Media == nil || wallet.Spent() != spent {
			t.Error("the picture that the batch left out was not collected for free")
		}

		quoted := agent.Must("lightning_address_get_invoice", e2e.Args{"address": in.Shop.VoucherLink()})
		paid := agent.Must("wallet_pay_invoice", e2e.Args{"bolt11": quoted.Bolt11})
		code, page := shop.VoucherCode(paid.PaymentHash), owner.Do(http.MethodGet, "/wallet/payments/"+paid.PaymentID, nil)
		if purchaseIn(t, paid).SuccessAction.Secret != code || !strings.Contains(page.Find("#from-payee").Text(), code) {
			t.Errorf("the voucher %s is not in both %s and its page", code, paid)
		}

		text := "<script>" + strings.Repeat("€", 50_000)
		answerPaidWith(in, "text/html", text)
		part := purchaseIn(t, fetch(agent, in.Shop.ImageURL(), 100))
		read := []string{part.Body}
		for part.NextOffset > 0 {
			part = purchaseIn(t, agent.Call("l402_fetch", e2e.Args{"contentId": part.ContentID, "offset": part.NextOffset}))
			read = append(read, part.Body)
		}
		file := owner.Do(http.MethodGet, "/wallet/content/"+part.ContentID, nil)
		if strings.Join(read, "") != text || file.Body != text || file.Header.Get("Content-Type") != "application/octet-stream" ||
			!strings.HasPrefix(file.Header.Get("Content-Disposition"), "attachment") || !strings.Contains(file.Header.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("of %d bytes the agent read %d, and the owner %d with %v", len(text), len(read), len(file.Body), file.Header)
		}

		largest := make([]byte, 5<<20)
		_, _ = rand.Read(largest)
		answerPaidWith(in, "application/zip", string(largest))
		link, _ := owner.Do(http.MethodGet, "/wallet/payments/"+fetch(agent, in.Shop.ImageURL(), 100).Payment.PaymentID, nil).Find("#bought a").Attr("href")
		var downloaded []byte
		for from := 0; from < len(largest); from += 768 << 10 {
			downloaded = append(downloaded, owner.Do(http.MethodGet, link, nil, "Range", fmt.Sprintf("bytes=%d-%d", from, from+768<<10-1)).Body...)
		}
		if !bytes.Equal(downloaded, largest) || wallet.Spent() != shop.ImagePrice+shop.VoucherPrice {
			t.Errorf("the owner got %d bytes, for %d msat", len(downloaded), wallet.Spent())
		}
	})
}
