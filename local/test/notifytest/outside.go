package notifytest

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// node runs a script with the npm packages that share no code with Satchel.
func node(t testing.TB, script string, input any) ([]byte, error) {
	t.Helper()
	encoded, _ := json.Marshal(input)
	cmd := exec.CommandContext(t.Context(), "node", "--eval", `const given = JSON.parse(require("fs").readFileSync(0));`+script)
	cmd.Dir, cmd.Stdin = testenv.Npm(t, "standardwebhooks@1.4.2", "http_ece@1.2.1"), bytes.NewReader(encoded)
	return cmd.CombinedOutput()
}

// Verify checks webhooks with the standardwebhooks package.
func Verify(t testing.TB, secret string, requests ...Request) (output []byte, err error) {
	t.Helper()
	return node(t, `
		const hook = new (require("standardwebhooks").Webhook)(given.secret);
		for (const { Header, Body } of given.requests) {
			hook.verify(Buffer.from(Body, "base64").toString(), Object.fromEntries(Object.entries(Header).map(([name, [value]]) => [name, value])));
		}`, map[string]any{"secret": secret, "requests": requests})
}

// Decrypt does a push service's check of the VAPID header (RFC 8292), for the key
// that was subscribed with, and then a browser's decryption, with the http_ece package.
func Decrypt(t testing.TB, sub notify.Subscription, privateKey, vapidKey string, push Request) []byte {
	t.Helper()
	plain, err := node(t, `
		const crypto = require("crypto"), assert = require("assert");
		const bytes = (text) => Buffer.from(text, "base64url");
		const [, signed, claims, signature, k] = given.push.Header.Authorization[0].match(/^vapid t=([^.]+\.([^.]+))\.([^,]+), k=(.+)$/);
		assert.equal(k, given.vapidKey);
		const key = { kty: "EC", crv: "P-256", x: bytes(k).subarray(1, 33).toString("base64url"), y: bytes(k).subarray(33).toString("base64url") };
		assert(crypto.verify("sha256", Buffer.from(signed), { key, format: "jwk", dsaEncoding: "ieee-p1363" }, bytes(signature)));
		const { aud, exp, sub } = JSON.parse(bytes(claims));
		assert.equal(aud, new URL(given.sub.Endpoint).origin);
		assert(exp * 1000 > Date.now() && exp * 1000 < Date.now() + 864e5 && /^(https|mailto):/.test(sub));

		const privateKey = crypto.createECDH("prime256v1"), body = Buffer.from(given.push.Body, "base64");
		privateKey.setPrivateKey(bytes(given.privateKey));
		assert(body.length <= 4096);
		process.stdout.write(require("http_ece").decrypt(body, { version: given.push.Header["Content-Encoding"][0], privateKey, authSecret: given.sub.Auth }));
		`, map[string]any{"sub": sub, "privateKey": privateKey, "vapidKey": vapidKey, "push": push})
	if err != nil {
		t.Fatalf("the push does not hold: %v\n%s", err, plain)
	}
	return plain
}
