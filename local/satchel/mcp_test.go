//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// fundedOwner starts an instance and signs in an owner with a wallet.
func fundedOwner(t *testing.T, configure ...func(*app.Config)) (*e2e.Instance, *e2e.Owner, *e2e.Wallet) {
	t.Helper()
	in := e2e.Start(t, e2e.Bolt, configure...)
	owner := in.Owner()
	return in, owner, owner.NewWallet(simnet.Standard)
}

type grant struct{ ID, ClientName string }

func grantsOf(owner *e2e.Owner) []grant {
	var list struct{ Grants []grant }
	owner.Call(http.MethodGet, "/api/oauth/grants", nil, &list)
	return list.Grants
}

func TestBridgeGoesFromNothingToAPaidSandboxInvoice(t *testing.T) {
	t.Parallel()
	c := newComputer(t)
	h := c.launch(claude)
	for _, tool := range []string{"wallet_pay_invoice", "satchel_connect", "satchel_disconnect", "satchel_connection_status"} {
		if !slices.Contains(h.toolNames(), tool) {
			t.Errorf("%s is not listed before sign-in", tool)
		}
	}
	h.want(`"sandbox":true`, h.call("get_instance_info", nil))
	status := h.want(`"connected":false`, h.call("satchel_connection_status", nil))
	invoice := sandboxInvoice(t, status)
	if len(c.pages()) > 0 {
		t.Fatalf("a page opened before any call needed a connection: %v", c.pages())
	}

	paying := h.start("wallet_pay_invoice", e2e.Args{"bolt11": invoice})
	page := c.nextPage()
	if landing := consent(t, demoOwner(page), page, e2e.Consent{}); !strings.Contains(landing.Text(), "Claude is connected") {
		t.Errorf("landed on %s", landing)
	}
	h.want(`"status":"SUCCEEDED"`, <-paying)

	// A second window of the same host has a sandbox of its own.
	other := c.launch(claude)
	if second := other.want(`"connected":false`, other.call("satchel_connection_status", nil)); second.JSON == status.JSON {
		t.Errorf("two bridges share %s", second)
	}

	check(t, h.Close())
	again := c.launch(claude)
	// In the rare case that another program has taken its port, it asks anew.
	if strings.Contains(again.call("satchel_connection_status", nil).JSON, sandboxURL(t, status)) {
		again.want(`"alreadyPaid":true`, again.call("wallet_pay_invoice", e2e.Args{"bolt11": invoice}))
	}
}

func sandboxURL(t *testing.T, status e2e.Result) string {
	var fields struct{ SandboxURL string }
	check(t, status.Decode(&fields))
	return fields.SandboxURL
}

// sandboxInvoice gets an invoice as a person would, from the sandbox's page.
func sandboxInvoice(t *testing.T, status e2e.Result) string {
	t.Helper()
	browser := demoOwner(strings.TrimSuffix(sandboxURL(t, status), "/sandbox"))
	minted, err := browser.Do(t.Context(), http.MethodPost, "/sandbox/invoice", url.Values{"amount_sats": {"21"}})
	check(t, err)
	page, err := browser.Do(t.Context(), http.MethodGet, minted.Header.Get("Location"), nil)
	check(t, err)
	return regexp.MustCompile(`lnbcrt[0-9a-z]{100,}`).FindString(page.Body)
}

func TestBridgePassesTheInstanceThroughUnchanged(t *testing.T) {
	t.Parallel()
	_, owner, wallet := fundedOwner(t)
	readOnly := e2e.Consent{Scopes: []string{"read"}}
	var toolsChanged, resourcesChanged atomic.Bool
	h := newComputer(t).connected(hostKind{name: "zed", revision: "2025-06-18", options: &mcp.ClientOptions{
		ToolListChangedHandler:     func(context.Context, *mcp.ToolListChangedRequest) { toolsChanged.Store(true) },
		ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) { resourcesChanged.Store(true) },
	}}, owner.Script, readOnly)
	e2e.Eventually(t, "the host hears that its lists changed", func() bool { return toolsChanged.Load() && resourcesChanged.Load() })
	direct := owner.Connect(readOnly).Script.Session

	for name, view := range map[string]func(*mcp.ClientSession) (any, error){
		"tools": func(s *mcp.ClientSession) (any, error) {
			list, err := s.ListTools(t.Context(), nil)
			return slices.DeleteFunc(list.Tools, func(tool *mcp.Tool) bool { return strings.HasPrefix(tool.Name, "satchel_") }), err
		},
		"resources": func(s *mcp.ClientSession) (any, error) {
			list, err := s.ListResources(t.Context(), nil)
			return list.Resources, err
		},
		"templates": func(s *mcp.ClientSession) (any, error) {
			list, err := s.ListResourceTemplates(t.Context(), nil)
			return list.ResourceTemplates, err
		},
		"a resource": func(s *mcp.ClientSession) (any, error) {
			read, err := s.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "satchel://wallet/" + wallet.ID + "/balance"})
			return read.Contents, err
		},
		"a card": func(s *mcp.ClientSession) (any, error) {
			read, err := s.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "ui://satchel/invoice"})
			return read.Contents, err
		},
		"an unlisted tool": answerOf(t, "get_settings", nil),
		"a result":         answerOf(t, "wallet_get_balance", nil),
		"a bad call":       answerOf(t, "wallet_get_balance", e2e.Args{"wallet_id": 1}),
		"a hidden one":     answerOf(t, "wallet_pay_invoice", e2e.Args{"bolt11": "x"}),
	} {
		want, err := view(direct)
		check(t, err)
		got, err := view(h.ClientSession)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	h.want("protocol error", h.want("There is no tool", h.call("wallet_steal", nil)))
	h.want("takes no arguments", h.call("satchel_disconnect", e2e.Args{"force": true}))
}

func TestASignedOutBridgeServesCardsAndOpensNoPageForThem(t *testing.T) {
	t.Parallel()
	c := newComputer(t)
	h := c.launch(claude)
	card, err := h.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "ui://satchel/payment"})
	check(t, err)
	if !strings.Contains(card.Contents[0].Text, "Play money") {
		t.Errorf("the card is %.200s", card.Contents[0].Text)
	}
	answer, err := h.CallTool(t.Context(), &mcp.CallToolParams{Name: "wallet_payment_status", Arguments: e2e.Args{"paymentId": "x"}, Meta: mcp.Meta{"satchel/card": true}})
	check(t, err)
	if !answer.IsError || len(c.pages()) > 0 {
		t.Errorf("a card's call got %v, and opened %v", answer.StructuredContent, c.pages())
	}
	h.want(`"available":true`, h.call("check_address_availability", e2e.Args{"username": "unlisted"}))
}

func answerOf(t *testing.T, tool string, args e2e.Args) func(*mcp.ClientSession) (any, error) {
	return func(s *mcp.ClientSession) (any, error) {
		answer, err := s.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
		if err != nil {
			return nil, err
		}
		return []any{answer.Content, answer.StructuredContent, answer.IsError}, nil
	}
}

func TestEachHostHasItsOwnConnectionUntilItIsEnded(t *testing.T) {
	t.Parallel()
	_, owner, _ := fundedOwner(t)
	c := newComputer(t)
	var hosts []*host
	for _, name := range []string{"claude-ai", "openai-mcp", "cursor-vscode", "Visual Studio Code", "<b>Bank</b>"} {
		hosts = append(hosts, c.connected(hostKind{name: name}, owner.Script, e2e.Consent{}))
	}
	var names []string
	for _, g := range slices.Backward(grantsOf(owner)) {
		names = append(names, g.ClientName)
	}
	if want := []string{"Claude", "ChatGPT", "Cursor", "VS Code", "Satchel bridge"}; !slices.Equal(names, want) {
		t.Fatalf("connected as %q", names)
	}

	hosts[0].want(`"connected":false`, hosts[0].call("satchel_disconnect", nil))
	if left := grantsOf(owner); len(left) != 4 {
		t.Errorf("after disconnecting: %v", left)
	}

	owner.Call(http.MethodDelete, "/api/oauth/grants/"+grantsOf(owner)[0].ID, nil, nil)
	revoked := hosts[4]
	asking := revoked.start("wallet_get_balance", nil)
	consent(t, owner.Script, c.nextPage(), e2e.Consent{Deny: true})
	revoked.want("chose not to connect", <-asking)
	hosts[1].want("balanceSats", hosts[1].call("wallet_get_balance", nil))
}

func TestConsentCompletesAfterTheCallHasReturned(t *testing.T) {
	t.Parallel()
	in, owner, wallet := fundedOwner(t)
	for _, flag := range []string{"--no-browser", "--consent-wait=1ms"} {
		h := newComputer(t).launch(claude, flag, "--url", in.URL+"/api/mcp/")
		invoice := in.World.Invoice(21)
		abandoned := linkIn(t, h.call("satchel_connect", nil))
		h.call("satchel_disconnect", nil)
		link := linkIn(t, h.call("wallet_pay_invoice", e2e.Args{"bolt11": invoice.Text}))
		if again := linkIn(t, h.call("wallet_get_balance", nil)); again != link || link == abandoned {
			t.Errorf("want one new link, got %s and %s", link, again)
		}

		callback, err := owner.Script.Answer(t.Context(), link, e2e.Consent{})
		check(t, err)
		for _, field := range []string{"state", "iss"} {
			if stray := in.Do(http.MethodGet, strings.Replace(callback.String(), field+"=", field+"=x", 1), nil); stray.Status != http.StatusBadRequest {
				t.Errorf("an answer with another %s: %s", field, stray)
			}
		}
		in.Do(http.MethodGet, callback.String(), nil)
		h.want("balanceSats", h.call("wallet_get_balance", nil))
		if sent := wallet.Truth(invoice.PaymentHash).Requests; sent != 0 {
			t.Errorf("the call that had returned was paid %d times", sent)
		}
	}
}

func TestBridgeExitsWithItsHostEvenWhileItWaits(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*exec.Cmd, io.Closer) error{
		"closed input": func(_ *exec.Cmd, input io.Closer) error { return input.Close() },
		"SIGTERM":      func(cmd *exec.Cmd, _ io.Closer) error { return cmd.Process.Signal(syscall.SIGTERM) },
	} {
		c := newComputer(t)
		cmd := c.command("mcp", "serve", "--consent-wait=24h")
		var stdout bytes.Buffer
		cmd.Stdout = &stdout
		input, err := cmd.StdinPipe()
		check(t, errors.Join(err, cmd.Start()))
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		_, err = io.WriteString(input, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"x","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"wallet_get_balance"}}
`)
		check(t, err)
		c.nextPage()
		check(t, leave(cmd, input))
		hung := time.AfterFunc(e2e.Patience, func() { _ = cmd.Process.Kill() })
		if err := cmd.Wait(); !hung.Stop() || err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for line := range strings.Lines(stdout.String()) {
			if !strings.HasPrefix(line, `{"jsonrpc":"2.0"`) {
				t.Errorf("%s: standard output has %q", name, line)
			}
		}
	}
}

func TestTwoBridgesRefreshingAtOnceBothStaySignedIn(t *testing.T) {
	t.Parallel()
	in, owner, _ := fundedOwner(t)
	c := newComputer(t)
	hosts := []*host{c.connected(claude, owner.Script, e2e.Consent{}), c.launch(claude, "--url", in.URL)}
	const hours = 5
	for range hours {
		in.Advance(61 * time.Minute)
		for _, result := range e2e.Together(6, func(i int) e2e.Result { return hosts[i%2].call("wallet_get_balance", nil) }) {
			hosts[0].want("balanceSats", result)
		}
	}
	if redeemed := strings.Count(in.Log(), "/api/oauth/token"); redeemed != 1+hours || len(c.pages()) != 1 {
		t.Errorf("%d token requests and %d consent pages", redeemed, len(c.pages()))
	}

	// An instance that is failing has not ended the connection.
	in.Advance(61 * time.Minute)
	in.Local().Store.Down.Store(true)
	hosts[0].want(`"retryable":true`, hosts[0].call("wallet_get_balance", nil))
	in.Local().Store.Down.Store(false)
	hosts[0].want("balanceSats", hosts[0].call("wallet_get_balance", nil))
}

func TestACutInMidPaymentSaysToCheckAndNotToPayAnew(t *testing.T) {
	t.Parallel()
	g := newGateway(t)
	in, owner := g.serve(t)
	wallet := in.World.Wallet(simnet.Standard)
	check(t, owner.Call(t.Context(), http.MethodPost, "/api/remote-wallets", e2e.Args{"name": "Wallet", "connectionString": wallet.URI}, nil))

	c := newComputer(t)
	distrusting := c.launch(claude, "--url", g.URL)
	distrusting.want("certificate", distrusting.call("wallet_get_balance", nil))
	h := c.connected(claude, owner, e2e.Consent{}, "--ca-cert", g.caCertFile)

	for name, spoil := range map[string]func(http.ResponseWriter){
		"dropped": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"gateway timeout": func(w http.ResponseWriter) {
			http.Error(w, `{"message":"Service Unavailable"}`, http.StatusServiceUnavailable)
		},
		"half an answer": func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Length", "999")
			_, _ = io.WriteString(w, `{"jsonrpc":"2.0",`)
		},
	} {
		invoice := in.World.Invoice(21)
		g.spoil.Store(&spoil)
		cut := h.call("wallet_pay_invoice", e2e.Args{"bolt11": invoice.Text})
		if cut.Status != "UNKNOWN" || cut.Error.Retryable || !strings.Contains(cut.Message, "Do not pay again") || !strings.Contains(cut.Message, "wallet_list_payments") {
			t.Errorf("%s: %s", name, cut)
		}
		if newest := h.call("wallet_list_payments", nil).Payments[0]; newest.PaymentHash != invoice.PaymentHash || wallet.Truth(invoice.PaymentHash).Requests != 1 {
			t.Errorf("%s: the newest payment is %+v", name, newest)
		}
	}

	g.Close()
	h.call("wallet_get_balance", nil) // It may still find the kept socket.
	h.want("nothing was done", h.call("wallet_pay_invoice", e2e.Args{"bolt11": in.World.Invoice(21).Text}))
	if !slices.Contains(h.toolNames(), "wallet_pay_invoice") {
		t.Error("the tools are not listed while the instance is away")
	}
}

func TestAnAPITokenReplacesSignIn(t *testing.T) {
	t.Parallel()
	in, owner, _ := fundedOwner(t)
	var issued struct{ Token string }
	check(t, in.Do(http.MethodPost, "/api/jwt", nil, "Authorization", owner.Script.NIP98(http.MethodPost, "/api/jwt")).Decode(&issued))
	c := newComputer(t)
	c.env = append(c.env, "SATCHEL_TOKEN="+issued.Token+"\n")
	c.refuses("give --url", "mcp", "serve")

	c.env = append(c.env, "SATCHEL_URL="+in.URL)
	h := c.launch(claude)
	h.want("balanceSats", h.call("wallet_get_balance", nil))
	h.want("SCOPE_REQUIRED", h.call("wallet_pay_invoice", e2e.Args{"bolt11": in.World.Invoice(1).Text}))
	h.want("SATCHEL_TOKEN", h.call("satchel_connect", nil))
	in.Advance(2 * time.Hour)
	h.want("expired", h.call("wallet_get_balance", nil))
	if len(c.pages()) > 0 {
		t.Errorf("opened %v", c.pages())
	}
}
