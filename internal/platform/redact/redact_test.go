package redact_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

var (
	hexSecret  = strings.Repeat("71a8c14c", 8)
	nsecBody   = strings.Repeat("vl029mgp", 7) + "qq"
	connection = "nostr+walletconnect://" + strings.Repeat("b889ff5b", 8) + "?relay=wss%3A%2F%2Frelay.example&secret=" + hexSecret
)

func TestTextRedactsConnectionStringsAndSecretKeys(t *testing.T) {
	for text, want := range map[string]string{
		"use " + connection + " now":                              "use [redacted connection string] now",
		`"` + strings.ToUpper(connection) + `"`:                   `"[redacted connection string]"`,
		"nostrwalletconnect:abc?secret=nsec1" + nsecBody:          "[redacted connection string]",
		"?next=" + url.QueryEscape(connection):                    "?next=[redacted connection string]",
		strings.Replace(connection, "&", "\n&", 1):                "[redacted connection string]\n&[redacted secret key]",
		"key: nsec1" + nsecBody + ", née ☃":                       "key: [redacted secret key], née ☃",
		"100% of nsec1 keys and nostr+walletconnect://. URIs":     "100% of nsec1 keys and nostr+walletconnect://. URIs",
		"Bearer satchel_ak_01jgk3_01jgk4_abc234, or satchel_ak_…": "Bearer [redacted secret key], or satchel_ak_…",
		"?t=SATCHEL%5FAK%5F01JGK3%5F01J&next":                     "?t=[redacted secret key]&next",
		`C:\u00 %zz %4`:                                           `C:\u00 %zz %4`,
	} {
		if got := redact.Text(text); got != want {
			t.Errorf("Text(%q)\n got %q\nwant %q", text, got, want)
		}
	}
}

func escapeAll(format string) func(string) string {
	return func(s string) string {
		var escaped []byte
		for _, b := range []byte(s) {
			escaped = fmt.Appendf(escaped, format, b)
		}
		return string(escaped)
	}
}

func TestNoEncodingHidesASecret(t *testing.T) {
	encodings := []func(string) string{
		strings.Clone, url.QueryEscape, url.PathEscape, escapeAll("%%%02X"), escapeAll(`\u%04x`),
		func(s string) string { quoted, _ := json.Marshal(s); return string(quoted[1 : len(quoted)-1]) },
		func(s string) string { return strings.ReplaceAll(s, "/", `\/`) },
	}
	for secret, mark := range map[string]string{connection: "[redacted connection string]", "nsec1" + nsecBody: "[redacted secret key]"} {
		for i, inner := range encodings {
			for j, outer := range encodings {
				doc, _ := json.Marshal(map[string][]string{"memo": {`é "` + outer(inner(secret)) + `" 5%`}})
				var got map[string][]string
				if err := json.Unmarshal(redact.JSON(doc), &got); err != nil || got["memo"][0] != `é "`+mark+`" 5%` {
					t.Errorf("encoding %d inside %d left %.200q: %v", i, j, got, err)
				}
			}
		}
	}
}

func TestCleanTextIsUntouched(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		doc, _ := json.Marshal(map[string]string{text: text})
		if redact.Text(text) != text || !bytes.Equal(redact.JSON(doc), doc) {
			t.Fatal("changed")
		}
	})
	doc := []byte(`{"status":"SUCCEEDED","preimage":"` + hexSecret + `"}`)
	if allocs := testing.AllocsPerRun(10, func() { redact.JSON(doc) }); allocs > 0 {
		t.Errorf("clean JSON cost %v allocations", allocs)
	}
}

func TestLogLinesAreRedacted(t *testing.T) {
	var out bytes.Buffer
	log := slog.New(redact.NewHandler(&out, slog.LevelInfo)).With("wallet", connection)
	log.Info("saw "+connection, "error", errors.New("bad nsec1"+nsecBody), "nested", map[string]any{"uri": []string{connection}})
	if line := out.String(); !json.Valid(out.Bytes()) || strings.Count(line, "[redacted ") != 4 || strings.Contains(line, hexSecret) {
		t.Errorf("logged %s", line)
	}
}
