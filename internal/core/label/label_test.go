package label_test

import (
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/label"
)

func TestCleanDropsControlsAndCutsToMaxChars(t *testing.T) {
	for text, want := range map[string]string{
		"\tMy\u202e\x00 \n app\u2066": "My app",
		"می\u200cخواهم":               "می\u200cخواهم",
		"\u200d\u200b\ufeff":          "",
		strings.Repeat("é", 101):      strings.Repeat("é", 100),
	} {
		if got := label.Clean(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestCleanRedactsASecretThatStraddlesMaxChars(t *testing.T) {
	for _, secret := range []string{"nostr+walletconnect://k?secret=" + strings.Repeat("7", 64), "nsec1" + strings.Repeat("7", 58)} {
		for padding := range label.MaxChars {
			if got := label.Clean(strings.Repeat("x", padding) + " " + secret); strings.Contains(got, "7") {
				t.Fatalf("%q is left", got)
			}
		}
	}
}
