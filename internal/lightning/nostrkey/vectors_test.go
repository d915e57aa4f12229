//go:build integration

package nostrkey_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

func TestTheExamplesOfNIP19(t *testing.T) {
	var vectors struct {
		Cases []struct{ Bech32, Hex, Pubkey string }
	}
	data, err := os.ReadFile(testenv.Shared(t, "vectors/nip19.json"))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &vectors); err != nil || len(vectors.Cases) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, c := range vectors.Cases {
		if strings.HasPrefix(c.Bech32, "nsec") {
			if secret, err := nostrkey.ParseSecret(c.Bech32); err != nil || secret.Reveal() != c.Hex {
				t.Errorf("%s: %v", c.Bech32, err)
			}
		} else if got, err := nostrkey.ParsePublic(c.Bech32); got != c.Hex+c.Pubkey {
			t.Errorf("%s: got %q, %v", c.Bech32, got, err)
		}
	}
}
