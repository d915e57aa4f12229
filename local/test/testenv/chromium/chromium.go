// Package chromium starts the machine's own Chromium for browser tests.
package chromium

import (
	"os"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
)

// Start returns a headless browser with an empty profile, for the rest of the
// test. It is SATCHEL_CHROMIUM, or else the Chromium or Chrome that is installed.
func Start(t testing.TB) *rod.Browser {
	t.Helper()
	path := os.Getenv("SATCHEL_CHROMIUM")
	if path == "" {
		var found bool
		if path, found = launcher.LookPath(); !found {
			t.Fatal("Chromium is not installed. Install it, or set SATCHEL_CHROMIUM to its path.")
		}
	}
	process := launcher.New().Bin(path).Leakless(false).
		NoSandbox(os.Geteuid() == 0). // Chromium does not start as root otherwise.
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").
		Set("disable-background-networking").Set("disable-sync").Set("no-first-run").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1")
	address, err := process.Launch()
	if err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	t.Cleanup(func() {
		process.Kill()
		process.Cleanup()
	})
	browser := rod.New().ControlURL(address)
	if err := browser.Connect(); err != nil {
		t.Fatalf("connect to Chromium: %v", err)
	}
	return browser
}
