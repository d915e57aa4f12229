//go:build integration

package contract_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
	"github.com/ysmood/gson"

	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/testenv"
	"github.com/satchel-mcp/satchel/local/test/testenv/chromium"
)

const chatPage = `<!doctype html><meta name="viewport" content="width=device-width">
<style>body { margin: 12px; background: light-dark(#fff, #212121) } iframe { display: block; width: 100%; margin-bottom: 12px; border: 0 }</style>
<body><script src="/chat.js"></script>`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// chats serves testdata/chat.mjs to one browser.
type chats struct {
	url     string
	browser *rod.Browser
}

func startChats(t *testing.T) chats {
	t.Helper()
	modules := filepath.Join(testenv.Npm(t, "@modelcontextprotocol/ext-apps@2.2.0", "@modelcontextprotocol/client@2.3.1", "esbuild@0.25.12", "jsqr@1.4.0"), "node_modules")
	bundler := exec.CommandContext(t.Context(), filepath.Join(modules, ".bin", "esbuild"), "--bundle", "testdata/chat.mjs")
	bundler.Env, bundler.Stderr = append(os.Environ(), "NODE_PATH="+modules), os.Stderr
	script, err := bundler.Output()
	must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/chat.js" {
			_, _ = w.Write(script)
		} else {
			_, _ = w.Write([]byte(chatPage))
		}
	}))
	t.Cleanup(server.Close)
	return chats{server.URL, chromium.Start(t).NoDefaultDevice()}
}

// chat is a phone's tab with a connection to an instance.
type chat struct {
	client
	page *rod.Page
}

func (c chats) open(agent client) chat {
	t := agent.t
	t.Helper()
	page, err := c.browser.Page(proto.TargetCreateTarget{URL: c.url})
	must(t, err)
	t.Cleanup(func() { _ = page.Close() })
	opened := chat{agent, page.Timeout(5 * e2e.Patience)}
	must(t, page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: 360, Height: 780, DeviceScaleFactor: 2}))
	must(t, opened.page.Wait(rod.Eval(`() => !!window.chat`)))
	opened.run(`(url, token) => chat.connect(url, token)`, agent.in.URL+agent.mcpPath(), agent.token)
	return opened
}

func (c chat) run(script string, args ...any) gson.JSON {
	c.t.Helper()
	result, err := c.page.Eval(script, args...)
	must(c.t, err)
	return result.Value
}

// cardCall is a tool call that a card made, at a second of the cards' clock.
type cardCall struct {
	Name, PaymentID string
	WaitSeconds     int
	At              float64
}

func (c chat) calls() (calls []cardCall) {
	c.t.Helper()
	reply{body: c.run(`() => chat.calls`).JSON("", "")}.decode(c.t, &calls)
	return calls
}

// pass lets seconds go by on the cards' clock.
func (c chat) pass(seconds int) {
	c.t.Helper()
	c.run(`(seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000 / chat.speed))`, seconds)
}

func (c chat) wantLink(url string) {
	c.t.Helper()
	e2e.Eventually(c.t, "the chat is asked to open "+url, func() bool { return c.run(`() => chat.links.at(-1)`).Str() == url })
}

type card struct {
	chat
	frame *rod.Page
	// result is what the card's tool answered.
	result reply
}

// call calls a tool as the model would, and shows its card.
func (c chat) call(tool string, args e2e.Args) card {
	c.t.Helper()
	return c.show(tool, c.rpc("tools/call", e2e.Args{"name": tool, "arguments": args}))
}

// show takes an answer without a result for a call that was cancelled.
func (c chat) show(tool string, answer rpcAnswer) card {
	c.t.Helper()
	shown := card{chat: c}
	var result any
	if answer.Result != nil {
		shown.result = answer.reply(c.t)
		must(c.t, json.Unmarshal(answer.Result, &result))
	}
	c.run(`(tool, result) => chat.show(tool, result)`, tool, result)
	element, err := c.page.Element("iframe:last-of-type")
	must(c.t, err)
	shown.frame, err = element.Frame()
	must(c.t, err)
	c.t.Cleanup(func() {
		if problems := shown.inside(`() => problems.join()`).Str() + c.run(`() => chat.problems.join()`).Str(); problems != "" {
			c.t.Errorf("the browser reported: %s", problems)
		}
		if c.t.Failed() {
			c.t.Logf("the card read: %s", shown.text())
		}
	})
	return shown
}

func (c card) inside(script string) gson.JSON {
	c.t.Helper()
	result, err := c.frame.Eval(script)
	must(c.t, err)
	return result.Value
}

func (c card) text() string {
	return strings.Join(strings.Fields(c.inside(`() => document.body.innerText`).Str()), " ")
}

func (c card) see(texts ...string) card {
	c.t.Helper()
	for _, text := range texts {
		e2e.Eventually(c.t, fmt.Sprintf("the card says %q", text), func() bool { return strings.Contains(c.text(), text) })
	}
	return c
}

func (c card) press(label string) {
	c.t.Helper()
	c.see(label).settle()
	button, err := c.frame.ElementR("button", label)
	must(c.t, err)
	must(c.t, button.Click(proto.InputMouseButtonLeft, 1))
}

// settle waits until the chat has given the card the height that it needs.
func (c card) settle() {
	c.t.Helper()
	e2e.Eventually(c.t, "the card fits its frame", func() bool {
		return c.inside(`() => Math.abs(document.documentElement.getBoundingClientRect().height - innerHeight) < 1 && document.documentElement.scrollWidth <= innerWidth`).Bool()
	})
}

// look checks both themes, and saves their pictures if SATCHEL_SCREENSHOTS names a folder.
func (c card) look(name string) {
	c.t.Helper()
	for _, theme := range [][2]string{{"dark", "rgb(25, 31, 29)"}, {"light", "rgb(255, 255, 255)"}} {
		c.run(`(theme) => chat.setTheme(theme)`, theme[0])
		e2e.Eventually(c.t, "the card is "+theme[0], func() bool {
			return c.inside(`() => getComputedStyle(document.querySelector(".card")).backgroundColor`).Str() == theme[1]
		})
		c.settle()
		if folder := os.Getenv("SATCHEL_SCREENSHOTS"); folder != "" {
			must(c.t, os.WriteFile(filepath.Join(folder, "card-"+name+"-"+theme[0]+".png"), c.screenshot(), 0o600))
		}
	}
}

func (c chat) screenshot() []byte {
	c.t.Helper()
	image, err := c.page.Screenshot(false, nil)
	must(c.t, err)
	return image
}
