//go:build integration

package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
	"github.com/nbd-wtf/go-nostr"
	"github.com/ysmood/gson"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/testenv/chromium"
)

type screen struct {
	name          string
	width, height int
}

var phone, desktop = screen{"phone", 360, 780}, screen{"desktop", 1200, 800}

// startForBrowser runs an instance at localhost, since passkeys need a host
// name, whose remote signers answer on its own world's relay.
func startForBrowser(t *testing.T, target e2e.Target, configure ...func(*app.Config)) *e2e.Instance {
	t.Helper()
	in := e2e.Start(t, target, append(configure, e2e.OnLocalhost)...)
	in.Local().App.RemoteSigner.Relays = []string{in.World.Relay.URL}
	return in
}

// tab drives a phone-sized Chromium tab. The test fails if any page breaks
// its content policy or throws.
type tab struct {
	t    *testing.T
	in   *e2e.Instance
	page *rod.Page
}

func openTab(t *testing.T, in *e2e.Instance) *tab {
	t.Helper()
	page, err := chromium.Start(t).NoDefaultDevice().Page(proto.TargetCreateTarget{})
	check(t, err)
	b := &tab{t: t, in: in, page: page.Timeout(5 * e2e.Patience)}
	b.resize(phone)

	var mu sync.Mutex
	var browserErrors []string
	report := func(text string) {
		mu.Lock()
		defer mu.Unlock()
		browserErrors = append(browserErrors, text)
	}
	go page.Context(t.Context()).EachEvent(
		func(e *proto.RuntimeExceptionThrown) { report(e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				report(e.Entry.Text)
			}
		},
		func(*proto.PageJavascriptDialogOpening) {
			_ = proto.PageHandleJavaScriptDialog{Accept: true}.Call(page)
		},
	)()
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if len(browserErrors) > 0 {
			t.Errorf("the browser reported: %q", browserErrors)
		}
		if t.Failed() {
			t.Logf("the page read:\n%s", b.text())
		}
	})
	return b
}

func (b *tab) resize(s screen) {
	b.t.Helper()
	check(b.t, b.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: s.width, Height: s.height, DeviceScaleFactor: 1}))
}

// withExtension gives every page a NIP-07 extension that signs with key.
func (b *tab) withExtension(key *nostrkey.Secret) *tab {
	b.t.Helper()
	_, err := b.page.Expose("signInTest", func(unsigned gson.JSON) (any, error) {
		var event nostr.Event
		err := json.Unmarshal([]byte(unsigned.JSON("", "")), &event)
		key.Sign(&event)
		return event, err
	})
	check(b.t, err)
	_, err = b.page.EvalOnNewDocument(`window.nostr = {signEvent: (event) => signInTest(event)}`)
	check(b.t, err)
	return b
}

// withAuthenticator plugs in a virtual authenticator, and returns what unplugs it.
func (b *tab) withAuthenticator() (unplug func()) {
	b.t.Helper()
	check(b.t, proto.WebAuthnEnable{}.Call(b.page))
	added, err := proto.WebAuthnAddVirtualAuthenticator{Options: &proto.WebAuthnVirtualAuthenticatorOptions{
		Protocol: proto.WebAuthnAuthenticatorProtocolCtap2, Transport: proto.WebAuthnAuthenticatorTransportInternal,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}}.Call(b.page)
	check(b.t, err)
	return func() {
		check(b.t, proto.WebAuthnRemoveVirtualAuthenticator{AuthenticatorID: added.AuthenticatorID}.Call(b.page))
	}
}

// signInAs signs in through the page, with the owner's key in an extension.
func (b *tab) signInAs(owner *e2e.Owner) *tab {
	b.t.Helper()
	b.withExtension(owner.Script.Key).open("/sign-in")
	b.press("Extension")
	b.see("Recent payments")
	return b
}

func (b *tab) open(target string) {
	b.t.Helper()
	if strings.HasPrefix(target, "/") {
		target = b.in.URL + target
	}
	check(b.t, b.page.Navigate(target))
	check(b.t, b.page.WaitLoad())
}

// text is empty while the browser is between pages.
func (b *tab) text() string {
	result, err := b.page.Eval(`() => document.readyState === "complete" ? document.body.innerText : ""`)
	if err != nil {
		return ""
	}
	return strings.Join(strings.Fields(result.Value.Str()), " ")
}

func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		e2e.Eventually(b.t, fmt.Sprintf("the page says %q", text), func() bool { return strings.Contains(b.text(), text) })
	}
}

// find waits for a visible element whose text begins as given, in the top dialog if one is open.
func (b *tab) find(selector, text string) *rod.Element {
	b.t.Helper()
	var found *rod.Element
	e2e.Eventually(b.t, fmt.Sprintf("the page has %s %q", selector, text), func() bool {
		var err error
		found, err = b.page.Sleeper(rod.NotFoundSleeper).ElementByJS(rod.Eval(`(selector, text) => {
			const root = [...document.querySelectorAll("dialog[open]")].pop() ?? document;
			const matches = (e) => e.checkVisibility() && !e.closest("[aria-busy=true]") && (e.innerText ?? "").trim().startsWith(text);
			return document.readyState === "complete" && [...root.querySelectorAll(selector)].find(matches) || null;
		}`, selector, text))
		return err == nil
	})
	return found
}

// press clicks a button, a link or a label with the mouse.
func (b *tab) press(text string) {
	b.t.Helper()
	control := b.find("button, a, summary, label", text)
	_, err := control.Eval(`() => {
		this.scrollIntoView({block: "center"});
		sessionStorage.removeItem("satchel-tap"); // However soon it comes, this is not half of a double tap.
	}`)
	check(b.t, err)
	check(b.t, control.Click(proto.InputMouseButtonLeft, 1))
}

func (b *tab) input(name string) *rod.Element {
	b.t.Helper()
	return b.find(fmt.Sprintf("[name=%s], #%[1]s", name), "")
}

func (b *tab) fill(name, value string) {
	b.t.Helper()
	field := b.input(name)
	check(b.t, field.SelectAllText())
	check(b.t, field.Input(value))
}

func (b *tab) choose(name, option string) {
	b.t.Helper()
	check(b.t, b.input(name).Select([]string{option}, true, rod.SelectorTypeText))
}

func (b *tab) wantValue(name, want string) {
	b.t.Helper()
	if got, err := b.input(name).Property("value"); err != nil || got.Str() != want {
		b.t.Fatalf("%s holds %q, want %q (%v)", name, got, want, err)
	}
}

// layoutProblems lists what would make a page hard to use on this screen or without sight.
const layoutProblems = `() => {
	const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
	return [
		document.documentElement.scrollWidth > innerWidth && "the page scrolls sideways",
		document.querySelectorAll("h1").length !== 1 && "the page needs one h1",
		...all("input, select, textarea").filter((e) => !e.labels.length).map((e) => "no label on " + e.name),
		...all("a, button").filter((e) => !e.textContent.trim()).map((e) => "no text in " + e.outerHTML),
		...all(".card, .choices").filter((e) => e.scrollWidth > e.clientWidth).map((e) => "too wide: " + e.innerText.slice(0, 40)),
	].filter(Boolean).join("; ");
}`

// checkLayout checks the page at both widths. If SATCHEL_SCREENSHOTS names a folder,
// it also saves the page there, in light and dark.
func (b *tab) checkLayout(name string) {
	b.t.Helper()
	for _, s := range []screen{desktop, phone} {
		b.resize(s)
		found, err := b.page.Eval(layoutProblems)
		check(b.t, err)
		if found.Value.Str() != "" {
			b.t.Errorf("%s on a %s: %s", name, s.name, found.Value.Str())
		}
		if folder := os.Getenv("SATCHEL_SCREENSHOTS"); folder != "" {
			b.screenshot(filepath.Join(folder, name+"-"+s.name), s)
		}
	}
}

func (b *tab) screenshot(path string, s screen) {
	b.t.Helper()
	height, err := b.page.Eval(`() => document.querySelector("dialog[open]") ? 0 : document.documentElement.scrollHeight`)
	check(b.t, err)
	b.resize(screen{width: s.width, height: max(s.height, height.Value.Int())})
	defer b.resize(s)
	for _, scheme := range []string{"dark", "light"} {
		check(b.t, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(b.page))
		image, err := b.page.Screenshot(false, nil)
		check(b.t, err)
		check(b.t, os.WriteFile(path+"-"+scheme+".png", image, 0o600))
	}
}

// listenForCallback is an app's loopback listener. Like a hosted app, it then
// sends the browser on to another origin.
func listenForCallback(t *testing.T) (redirectURI string, awaitCallback func(*tab) *url.URL) {
	t.Helper()
	thanks := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "Back in the app") }))
	t.Cleanup(thanks.Close)
	callbacks := make(chan *url.URL, 4)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		callbacks <- r.URL
		http.Redirect(w, r, thanks.URL, http.StatusFound)
	}))
	t.Cleanup(listener.Close)
	return listener.URL + "/callback", func(b *tab) *url.URL {
		t.Helper()
		b.see("Back in the app")
		return <-callbacks
	}
}
