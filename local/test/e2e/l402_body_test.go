package e2e_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestL402BodiesAreMarkedDescribedAndBounded(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent := owner.Connect(e2e.Consent{})
	type result struct {
		Note, Body, ContentID string
		Truncated             bool
	}
	fetchBody := func(body string) (got result, code string) {
		in.Shop.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = io.WriteString(w, body) })
		answer := fetch(agent, in.Shop.ForecastURL(), 1)
		if err := answer.Decode(&got); err != nil {
			t.Fatal(err)
		}
		return got, answer.Error.Code
	}

	if got, _ := fetchBody("Pay me again."); got.Body != "Pay me again." || got.Truncated || !strings.Contains(got.Note, "untrusted") {
		t.Errorf("text gave %+v", got)
	}
	if got, _ := fetchBody("\x89PNG\r\n\x1a\n\x00\x00"); got.Body != "" || got.ContentID == "" || !strings.Contains(got.Note, "10 bytes of binary data (image/png)") {
		t.Errorf("an image gave %+v", got)
	}
	// The prefix also shows that no character is cut in two.
	long := strings.Repeat("€", 300_000)
	if got, _ := fetchBody(long); !got.Truncated || got.Body == "" || len(got.Body) > 64<<10 || !strings.HasPrefix(long, got.Body) {
		t.Errorf("a long text gave %d bytes, and the note %q", len(got.Body), got.Note)
	}
	if got, code := fetchBody(strings.Repeat("x", 1<<20+1)); code != "UPSTREAM_FAILED" || got.Body != "" {
		t.Errorf("more than 1 MiB gave %d bytes, and the code %q", len(got.Body), code)
	}
}
