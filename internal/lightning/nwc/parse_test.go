package nwc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nbd-wtf/go-nostr/nip19"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

const (
	// The generator of secp256k1, so a valid key that is nobody's.
	walletKey = "79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
	secretKey = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	twoRelays = "relay=wss%3A%2F%2Fone.test%2Fv1&relay=wss%3A%2F%2Ftwo.test"
	cleanURI  = "nostr+walletconnect://" + walletKey + "?" + twoRelays + "&secret=" + secretKey
)

func changed(old, replacement string) string { return strings.Replace(cleanURI, old, replacement, 1) }

func TestEveryFormOfAConnectionStringGivesTheCleanOne(t *testing.T) {
	npub, _ := nip19.EncodePublicKey(walletKey)
	nsec, _ := nip19.EncodePrivateKey(secretKey)
	for name, text := range map[string]string{
		"clean":              cleanURI,
		"no slashes":         changed("://", ":"),
		"no plus":            changed("+", ""),
		"plus became space":  changed("+", " "),
		"capital scheme":     changed("nostr+walletconnect", "Nostr+WalletConnect"),
		"slash before query": changed("?", "/?"),
		"npub":               changed(walletKey, npub),
		"nsec":               changed(secretKey, nsec),
		"upper-case keys":    strings.NewReplacer(walletKey, strings.ToUpper(walletKey), secretKey, strings.ToUpper(secretKey)).Replace(cleanURI),
		"unencoded relays":   changed(twoRelays, "relay=wss://one.test/v1&relay=wss://two.test"),
		"repeated relay":     changed(twoRelays, twoRelays+"&relay=WSS://Two.Test/&relay="),
		"secret first":       "nostr+walletconnect://" + walletKey + "?secret=" + secretKey + "&" + twoRelays,
		"other parameters":   cleanURI + "&lud16=me@one.test&name=50%+off;x&flag#top",
		"from HTML":          strings.ReplaceAll(cleanURI, "&", "&amp;"),
		"encoded whole":      url.QueryEscape(cleanURI),
		"quoted and wrapped": "\uFEFF \"" + cleanURI[:50] + "\r\n" + cleanURI[50:] + "\"\n",
	} {
		if got, err := ParseConnection(text); err != nil || got.Reveal() != cleanURI {
			t.Errorf("%s: got %v, %v", name, got.Relays, err)
		}
	}
}

func TestABadConnectionStringIsRefusedByCause(t *testing.T) {
	nsec, _ := nip19.EncodePrivateKey(secretKey)
	var nine []byte
	for i := range MaxRelays + 1 {
		nine = fmt.Appendf(nine, "&relay=wss://%d.test", i)
	}
	for _, c := range [][2]string{
		{" ", "is empty"},
		{nsec, "must start with"},
		{changed(walletKey, ""), "wallet key that is missing"},
		{changed(walletKey, walletKey[2:]), "wallet key that is cut short or mistyped"},
		{changed(walletKey, nsec), "wallet key that is a secret key"},
		{changed(walletKey, strings.Repeat("f", 64)), "wallet key that is not a valid"},
		{changed(twoRelays, ""), "names no relay"},
		{changed("wss", "https"), "not a wss:// URL"},
		{changed("one.test", "user:pass@one.test"), "not a wss:// URL"},
		{changed(twoRelays, string(nine)), "more than 8 relays"},
		{changed("&secret="+secretKey, ""), "no secret"},
		{cleanURI[:len(cleanURI)-1], "secret that is cut short or mistyped"},
		{changed(secretKey, strings.Repeat("0", 64)), "secret that is not a valid"},
		{cleanURI + "&secret=" + walletKey, "more than one secret"},
		{cleanURI + strings.Repeat("&x", maxConnectionBytes), "longer than"},
		{changed("v1", strings.Repeat("/", maxConnectionBytes/2)), "longer than"},
	} {
		_, err := ParseConnection(c[0])
		wantFault(t, err, fault.InvalidArgument, c[1])
		if text := fmt.Sprint(err); redact.Text(text) != text {
			t.Errorf("%q would be shown as %q", text, redact.Text(text))
		} else if strings.Contains(text, secretKey[:16]) || strings.Contains(text, nsec[:16]) {
			t.Errorf("the secret is in %q", text)
		}
	}
}

func TestAConnectionNeverPrintsItsSecret(t *testing.T) {
	connection := must[Connection](t)(ParseConnection(cleanURI))
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s", connection, &connection, connection, connection)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "direct", connection, "nested", struct{ C Connection }{connection})
	if strings.Contains(out.String(), secretKey) || !strings.Contains(out.String(), walletKey) {
		t.Errorf("printed %s", &out)
	}
}

func TestRepliesAreReadAsWalletsWriteThem(t *testing.T) {
	type seen struct {
		Preimage string
		Fee      *msat.Amount
		Error    *WalletError
	}
	for content, want := range map[string]seen{
		`{"result":{"preimage":"AB","fees_paid":1000},"error":null}`:   {Preimage: "ab", Fee: new(msat.Sat)},
		`{"result":{"preimage":"ab","fees_paid":"-1000"},"error":{}}`:  {Preimage: "ab", Fee: new(msat.Sat)},
		`{"result":{"preimage":"ab","fees_paid":1e3},"error":false}`:   {Preimage: "ab", Fee: new(msat.Sat)},
		`{"result":{"preimage":"ab","fees_paid":0}}`:                   {Preimage: "ab", Fee: new(msat.Amount(0))},
		`{"result":{"preimage":"ab","fees_paid":null}}`:                {Preimage: "ab"},
		`{"result":{"preimage":"ab","fees_paid":{"sats":1}}}`:          {Preimage: "ab"},
		`{"result":{"preimage":"ab","fees_paid":9223372036854775807}}`: {Preimage: "ab"},
		`{"result":{"preimage":17}}`:                                   {},
		`{"result":null,"error":{"code":"INTERNAL","message":null}}`:   {Error: &WalletError{Code: CodeInternal}},
		`{"error":{"code":500,"message":"oops"}}`:                      {Error: &WalletError{Message: "oops"}},
		`{"error":"oops"}`: {Error: &WalletError{Message: "oops"}},
		`{}`:               {},
	} {
		reply := must[Reply](t)(ParseReply([]byte(content)))
		got := seen{Error: reply.Error}
		got.Preimage, got.Fee = reply.Paid()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", content, diff)
		}
	}

	var record transactionJSON
	if err := json.Unmarshal([]byte(`{"type":"OUTGOING","state":null,"payment_hash":"AB","description":{},"amount":-2000,
		"created_at":"1800000000","settled_at":1800000001000,"expires_at":0,"metadata":[]}`), &record); err != nil {
		t.Fatal(err)
	}
	want := Transaction{Direction: Outgoing, PaymentHash: "ab", Amount: 2000, CreatedAt: time.Unix(1800000000, 0), SettledAt: time.Unix(1800000001, 0)}
	if diff := cmp.Diff(want, record.transaction()); diff != "" {
		t.Error(diff)
	}
}

func TestAWalletsErrorIsBoundedAndHoldsNoSecret(t *testing.T) {
	reply := must[Reply](t)(ParseReply([]byte(`{"error":"` + strings.Repeat(cleanURI+" ", 200) + `"}`)))
	if said := reply.Error.Message; len(said) > 500 || !strings.HasPrefix(said, "[redacted") || strings.Contains(said, secretKey[:8]) {
		t.Errorf("got %q", said)
	}
}

func TestOnlyALiteralFalseIsARefusal(t *testing.T) {
	for data, want := range map[string]bool{
		`["OK","id",false,"blocked: x"]`: true, `["OK","id", false ]`: true,
		`["OK","id",null,"blocked: x"]`: false, `["OK","id","false"]`: false, `["OK","id"]`: false,
		`["OK","id",false," Duplicate: x"]`: false, `["OK","id",true,"blocked: x"]`: false,
	} {
		if m, ok := parseMessage([]byte(data)); (ok && m.isRefusal()) != want {
			t.Errorf("%s: got %+v, %t", data, m, ok)
		}
	}
}

func FuzzParseConnection(f *testing.F) {
	f.Add(cleanURI)
	f.Add(changed(twoRelays, "relay=ws://[::1]:7/a?b=%2525"))
	f.Fuzz(func(t *testing.T, text string) {
		connection, err := ParseConnection(text)
		if err != nil {
			wantFault(t, err, fault.InvalidArgument, "The connection string")
			return
		}
		// What is sealed is the clean form, so it must open as the same wallet.
		if again, err := ParseConnection(connection.Reveal()); err != nil || again.Reveal() != connection.Reveal() {
			t.Fatalf("%q reads as %v, %v", connection.Reveal(), again.Relays, err)
		}
	})
}

func FuzzRelayMessage(f *testing.F) {
	id := strings.Repeat("1", 64)
	f.Add([]byte(`["EVENT","replies",{"id":"a","pubkey":"` + walletKey + `","kind":23195,"created_at":1,"tags":[["e","` + id + `"]],"content":"","sig":"b"}]`))
	f.Add([]byte(`["OK","` + id + `",false,"blocked: x"]`))
	l := must[*link](f)(newLink(new(Pool), must[Connection](f)(ParseConnection(cleanURI)), Dialect{Cipher: nostrkey.NIP44}))
	e := l.newExchange()
	e.expectLocked(&request{id: id})
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, ok := parseMessage(data); ok && m.event != nil {
			l.receive(m.event)
		}
		if len(e.replies) > 0 || l.info != nil {
			t.Fatal("an event that the wallet never signed was believed")
		}
	})
}

func FuzzWalletReply(f *testing.F) {
	f.Add([]byte(`{"result":{"preimage":"ab","fees_paid":-1.5e3,"amount":"12","created_at":1800000000000},"error":{"code":"X"}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		reply, _ := ParseReply(content)
		var record transactionJSON
		_ = json.Unmarshal(reply.Result, &record)
		tx := record.transaction()
		_, fee := reply.Paid()
		if _, err := json.Marshal(tx); err != nil || !tx.Amount.Valid() || fee != nil && !fee.Valid() {
			t.Fatalf("read %+v and a fee of %v: %v", tx, fee, err)
		}
	})
}
