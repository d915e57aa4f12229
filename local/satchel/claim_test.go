package main

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

func TestAPublicInstanceStartsClosedAndPrintsItsClaimLink(t *testing.T) {
	t.Parallel()
	const endpoint = "https://pay.example.invalid"
	c, addr := newComputer(t), testenv.FreeAddress(t)
	flags := []string{"--live", "--endpoint", endpoint, "--addr", addr}
	greeting, stop := c.serve(flags...)
	link := regexp.MustCompile(regexp.QuoteMeta(endpoint) + `/sign-in\?ticket=(\S+)`).FindStringSubmatch(greeting)
	if link == nil {
		t.Fatalf("no claim link in %s", greeting)
	}
	signIn := func(ticket string) string {
		person := script.Owner{Browser: script.NewBrowser(endpoint), Key: nostrkey.Generate(), Now: time.Now}
		response, err := script.NewBrowser("http://"+addr).Do(t.Context(), http.MethodPost, "/api/sign-in", e2e.Args{"ticket": ticket},
			"Authorization", person.NIP98(http.MethodPost, "/api/sign-in"))
		check(t, err)
		return response.String()
	}
	if got := signIn(""); !strings.Contains(got, "no new accounts") {
		t.Errorf("a stranger got %s", got)
	}
	if got := signIn(link[1]); !strings.Contains(got, `"role":"ADMIN"`) {
		t.Errorf("the link gave %s", got)
	}
	stop()

	greeting, stop = c.serve(flags...)
	defer stop()
	if strings.Contains(greeting, "ticket=") {
		t.Errorf("once it has an account: %s", greeting)
	}
}
