package signin

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zalando/go-keyring"
	"golang.org/x/oauth2"
)

func TestAPastedInstanceAddressGivesItsOrigin(t *testing.T) {
	for pasted, want := range map[string]string{
		"https://Pay.Example.com/":         "https://pay.example.com",
		"https://pay.example.com/api/mcp/": "https://pay.example.com",
		"pay.example.com:443/api/mcp":      "https://pay.example.com",
		"localhost:8080":                   "http://localhost:8080",
		"http://[::1]:8080/api/mcp":        "http://[::1]:8080",
		"http://pay.example.com":           "unencrypted",
		"https://pay.example.com/wallet":   "https://pay.example.com",
		`"https://pay.example.com"`:        "https://pay.example.com",
		"two words":                        "such as https://",
		"ftp://pay.example.com":            "starts with https://",
		"":                                 "starts with https://",
	} {
		if instance, err := NewInstance(" "+pasted+"\n", ""); instance.Origin != want && (err == nil || strings.HasPrefix(want, "http") || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gave %q, %v", pasted, instance.Origin, err)
		}
	}
}

func TestAFileWithoutACertificateIsRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "ca.der")
	if err := os.WriteFile(file, []byte{0x30, 0x82}, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := NewInstance("pay.example.com", file); err == nil || !strings.Contains(err.Error(), "no PEM certificate") {
		t.Error(err)
	}
}

// These tests replace the keyring for the whole process, so none is parallel.

func saveOneGrant(t *testing.T, tokens *TokenStore) (keyFile string) {
	t.Helper()
	if err := tokens.save(t.Context(), "entry", &grant{Token: &oauth2.Token{RefreshToken: "refresh"}}); err != nil {
		t.Fatal(err)
	}
	if stored, err := (&TokenStore{Dir: tokens.Dir}).load(t.Context(), "entry"); err != nil || stored.Token.RefreshToken != "refresh" {
		t.Fatalf("another process read %+v, %v", stored, err)
	}
	text, _ := os.ReadFile(filepath.Join(tokens.Dir, "key.json"))
	return string(text)
}

func TestTheKeyGoesToTheKeyringWhereThereIsOne(t *testing.T) {
	keyring.MockInit()
	first, second := saveOneGrant(t, &TokenStore{Dir: t.TempDir()}), saveOneGrant(t, &TokenStore{Dir: t.TempDir()})
	if strings.Contains(first, "key1") || first == second {
		t.Errorf("two installations have the key files %s and %s", first, second)
	}
	if keyFile := saveOneGrant(t, &TokenStore{Dir: t.TempDir(), NoKeyring: true}); !strings.Contains(keyFile, "key1") {
		t.Errorf("with NoKeyring: %s", keyFile)
	}
	keyring.MockInitWithError(errors.New("no keyring here"))
	if keyFile := saveOneGrant(t, &TokenStore{Dir: t.TempDir()}); !strings.Contains(keyFile, "key1") {
		t.Errorf("with no keyring: %s", keyFile)
	}
}

func TestALockedKeyringIsAnErrorAndAnEmptiedOneSignsOut(t *testing.T) {
	keyring.MockInit()
	dir := t.TempDir()
	before := saveOneGrant(t, &TokenStore{Dir: dir})

	keyring.MockInitWithError(errors.New("locked"))
	_, err := (&TokenStore{Dir: dir}).load(t.Context(), "entry")
	if after, _ := os.ReadFile(filepath.Join(dir, "key.json")); err == nil || !strings.Contains(err.Error(), "Unlock") || string(after) != before {
		t.Errorf("locked: %v, and the key file is %s", err, after)
	}

	keyring.MockInit()
	if stored, err := (&TokenStore{Dir: dir}).load(t.Context(), "entry"); stored != nil || err != nil {
		t.Errorf("emptied: %+v, %v", stored, err)
	}
	saveOneGrant(t, &TokenStore{Dir: dir})
}
