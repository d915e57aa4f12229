package vault_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

func TestOnlyTheSameBindingOpensOrVerifies(t *testing.T) {
	keys := vault.Generate()
	// A tiny alphabet makes lists that differ only in where they are split.
	parts := rapid.SliceOfN(rapid.StringOfN(rapid.SampledFrom([]rune("a\x00\x01")), 0, 2, -1), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		plain, bound, tried := rapid.SliceOf(rapid.Byte()).Draw(t, "plain"), parts.Draw(t, "bound"), parts.Draw(t, "tried")
		same := slices.Equal(bound, tried)
		opened, err := keys.Open(keys.Seal(plain, bound...), tried...)
		if (err == nil) != same || same && !bytes.Equal(opened, plain) {
			t.Fatalf("Open = %q, %v", opened, err)
		}
		if keys.VerifyMAC(keys.MAC("use", bound...), "use", tried...) != same {
			t.Fatalf("VerifyMAC is not %v", same)
		}
	})
}

func TestAnyChangeIsDetected(t *testing.T) {
	keys := vault.Generate()
	for name, c := range map[string]struct {
		made  []byte
		valid func(*vault.Keyring, []byte) bool
	}{
		"sealed": {keys.Seal([]byte("secret")), func(k *vault.Keyring, b []byte) bool { _, err := k.Open(b); return err == nil }},
		"MAC":    {keys.MAC("use"), func(k *vault.Keyring, b []byte) bool { return k.VerifyMAC(b, "use") }},
	} {
		if !c.valid(keys, c.made) || c.valid(vault.Generate(), c.made) {
			t.Errorf("%s: want it valid under its own key only", name)
		}
		for i := range c.made {
			flipped := slices.Clone(c.made)
			flipped[i] ^= 1
			if c.valid(keys, flipped) || c.valid(keys, c.made[:i]) {
				t.Errorf("%s: a change at byte %d passed", name, i)
			}
		}
	}
}

func TestEachPurposeHasItsOwnKey(t *testing.T) {
	keys := vault.Generate()
	id, cookieKey := keys.SigningKey("cookie")
	if again, ok := keys.VerifyingKey("cookie", id); !ok || !bytes.Equal(again, cookieKey) {
		t.Error("the verifying key differs from the signing key")
	}
	if other, _ := keys.VerifyingKey("token", id); bytes.Equal(other, cookieKey) {
		t.Error("two purposes share a signing key")
	}
	if keys.VerifyMAC(keys.MAC("a"), "b") || len(keys.MAC("a")) != vault.MACSize {
		t.Error("a MAC passed for another purpose, or has the wrong size")
	}
	for _, id := range []string{"", "0", "2", "65537", "-1", "one"} {
		if _, ok := keys.VerifyingKey("cookie", id); ok {
			t.Errorf("there is a key for ID %q", id)
		}
	}
}

func TestKeyTextRoundTripsAndBadTextIsRefused(t *testing.T) {
	secret := strings.Repeat("s3cretS3", 8)
	generated, err := vault.Parse(fmt.Appendf(nil, `{"key1":%q}`, secret))
	if err != nil {
		t.Fatal(err)
	}
	savedOnWindows := "\ufeff" + strings.ReplaceAll(string(generated.Text()), "\n", "\r\n")
	again, err := vault.Parse([]byte(savedOnWindows))
	if err != nil || !again.VerifyMAC(generated.MAC("use"), "use") {
		t.Errorf("the text does not give the same key: %v", err)
	}
	if printed := fmt.Sprintf("%v %+v %#v", generated, generated, generated); strings.Contains(printed, secret) {
		t.Errorf("printing shows the key: %s", printed)
	}
	if development, _ := vault.Parse([]byte(vault.DevelopmentKey)); !development.IsDevelopment() || generated.IsDevelopment() {
		t.Error("IsDevelopment does not tell the development key from another")
	}

	for text, cause := range map[string]string{
		"":                                    "JSON object",
		"{}":                                  "JSON object",
		secret:                                "JSON object",
		`{"key1":"short"}`:                    "shorter than 32",
		`{"` + secret + `":"x"}`:              "none of key1",
		`{"key0":"` + secret + `"}`:           "none of key1",
		`{"key70000":"` + secret + `"}`:       "none of key1",
		`{"key1From":"2027-01-02T00:00:00Z"}`: "none of key1",
		`{"key1":"` + secret + `","key1From":"soon"}`: "key1From is not a time",
	} {
		if _, err := vault.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), secret) {
			t.Errorf("Parse(%q) = %v, want %q and no secret", text, err, cause)
		}
	}
}

func TestFileIsPrivateAndNeverReplacedByCreate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.json")
	if err := vault.File(path).Create(); err != nil {
		t.Fatal(err)
	}
	first, _ := vault.File(path).Read(t.Context())
	if err := vault.File(path).Create(); !errors.Is(err, fs.ErrExist) {
		t.Errorf("second Create = %v", err)
	}
	second, _ := vault.File(path).Read(t.Context())
	info, _ := os.Stat(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if !bytes.Equal(first, second) || len(entries) != 1 || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("changed: %v, files: %d, mode: %v", !bytes.Equal(first, second), len(entries), info.Mode())
	}
}

// keyHome is a source and a clock that several processes share.
type keyHome struct {
	text  []byte
	down  bool
	now   time.Time
	reads int
}

func newKeyHome() *keyHome {
	return &keyHome{text: vault.Generate().Text(), now: time.Unix(1_800_000_000, 0)}
}

func (h *keyHome) load(t rapid.TB) *vault.Keyring {
	keys, err := vault.Load(context.Background(), func(context.Context) ([]byte, error) {
		if h.reads++; h.down {
			return nil, errors.New("source is down")
		}
		return h.text, nil
	}, func() time.Time { return h.now })
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func (h *keyHome) rotate(t rapid.TB) {
	rotated, _, err := h.load(t).Rotated()
	if err != nil {
		t.Fatal(err)
	}
	h.text = rotated.Text()
}

func TestEveryProcessOpensWhatAnotherSealedDuringRotation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		home := newKeyHome()
		processes := rapid.SampledFrom([]*vault.Keyring{home.load(t), home.load(t), home.load(t)})
		var sealed [][]byte
		t.Repeat(map[string]func(*rapid.T){
			"time passes": func(t *rapid.T) {
				home.now = home.now.Add(time.Duration(rapid.IntRange(1, 400).Draw(t, "seconds")) * time.Second)
			},
			"source flaps": func(*rapid.T) { home.down = !home.down },
			"rotate": func(t *rapid.T) {
				if !home.down {
					home.rotate(t)
				}
			},
			"request": func(t *rapid.T) {
				keys := processes.Draw(t, "process")
				if err := keys.Refresh(context.Background()); err != nil {
					if !home.down {
						t.Fatal(err)
					}
					return
				}
				sealed = append(sealed, keys.Seal(nil))
				for _, value := range sealed {
					if _, err := keys.Open(value); err != nil {
						t.Fatal(err)
					}
				}
			},
		})
	})
}

func TestRotateThenRetire(t *testing.T) {
	home := newKeyHome()
	running := home.load(t)
	old := running.Seal(nil)
	home.rotate(t)
	if _, dropped := home.load(t).Retired(); dropped != 0 || !home.load(t).Current(old) {
		t.Fatal("the old key was given up before the new one took over")
	}

	home.now = home.now.Add(vault.RotationDelay)
	if err := running.Refresh(t.Context()); err != nil || running.Current(old) {
		t.Fatalf("the new key has not taken over: %v", err)
	}
	retired, dropped := running.Retired()
	_, oldErr := retired.Open(old)
	if _, newErr := retired.Open(running.Seal(nil)); dropped != 1 || oldErr == nil || newErr != nil {
		t.Errorf("dropped %d; old: %v; new: %v", dropped, oldErr, newErr)
	}
}

func TestRefreshReadsSeldomAndRefusesAReplacedKey(t *testing.T) {
	home := newKeyHome()
	keys := home.load(t)
	mac := keys.MAC("use")
	home.text = vault.Generate().Text()
	for range 1800 {
		home.now = home.now.Add(100 * time.Millisecond)
		if err := keys.Refresh(t.Context()); err != nil {
			t.Fatalf("a short failure stopped work: %v", err)
		}
	}
	if home.reads > 15 {
		t.Errorf("%d reads in three minutes", home.reads)
	}
	home.now = home.now.Add(vault.RotationDelay)
	if err := keys.Refresh(t.Context()); err == nil || !strings.Contains(err.Error(), "replaced") || !keys.VerifyMAC(mac, "use") {
		t.Errorf("Refresh = %v, want a refusal that keeps the earlier key", err)
	}
}
