package contract_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A transcript is exchanges with a blank line between them. Lines that start
// with > are sent: the request line, headers, and last the body. Lines that
// start with < are the answer, which -update writes. $TOKEN, $WALLET and
// $INVOICE stand for this run's.
func TestGoldenTranscripts(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			golden, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			h := start(t, memory)
			invoice := h.in.World.Invoice(21)
			fill := strings.NewReplacer("$TOKEN", h.agent().token, "$WALLET", h.wallet.ID, "$INVOICE", invoice.Text)
			blank := strings.NewReplacer(h.in.URL, "$URL", strings.TrimPrefix(h.in.URL, "http://"), "$HOST", h.wallet.ID, "$WALLET", invoice.PaymentHash, "$HASH", invoice.Preimage, "$PREIMAGE")
			var played []string
			for exchange := range strings.SplitSeq(strings.TrimSpace(string(golden)), "\n\n") {
				played = append(played, blank.Replace(replay(h.nobody(), exchange, fill)))
			}
			sameAsFile(t, file, varying.ReplaceAllString(strings.Join(played, "\n"), "…"))
		})
	}
}

var varying = regexp.MustCompile(`pay_[0-9a-z]{26}|\d{4}-\d\d-\d\dT[\d:.]+Z|\b0[23][0-9a-f]{64}\b`)

var notedHeaders = []string{
	"Content-Type", "Allow", "WWW-Authenticate", "Mcp-Session-Id",
	"Access-Control-Allow-Origin", "Access-Control-Allow-Headers", "Access-Control-Expose-Headers",
}

func replay(c client, exchange string, fill *strings.Replacer) string {
	var out strings.Builder
	var method, path, body string
	var headers []string
	for line := range strings.SplitSeq(exchange, "\n") {
		if strings.HasPrefix(line, "<") {
			continue
		}
		out.WriteString(line + "\n")
		sent, isSent := strings.CutPrefix(fill.Replace(line), "> ")
		name, value, isHeader := strings.Cut(sent, ": ")
		switch {
		case !isSent:
		case method == "":
			method, path, _ = strings.Cut(sent, " ")
		case isHeader && !strings.ContainsAny(name, `{["`):
			headers = append(headers, name, value)
		default:
			body = sent
		}
	}
	response := c.do(method, path, body, append([]string{"Origin", ""}, headers...)...)
	fmt.Fprintf(&out, "< %d\n", response.Status)
	for _, name := range notedHeaders {
		if value := response.Header.Get(name); value != "" {
			fmt.Fprintf(&out, "< %s: %s\n", name, value)
		}
	}
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(strings.TrimSpace(response.Body)), "< ", "  ") == nil {
		fmt.Fprintf(&out, "< %s\n", &indented)
	} else if response.Body != "" {
		fmt.Fprintf(&out, "< not JSON: %q\n", response.Body)
	}
	return out.String()
}

func sameAsFile(t *testing.T, file, text string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	saved, err := os.ReadFile(file)
	if diff := cmp.Diff(string(saved), text); err != nil || diff != "" {
		t.Errorf("%s is stale (%v). If the change is meant, run go test ./local/test/e2e/contract -update\n%s", file, err, diff)
	}
}
