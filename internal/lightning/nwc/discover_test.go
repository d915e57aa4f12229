package nwc

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

func (f *fixture) discover(uri string) (Discovery, error) {
	f.t.Helper()
	return f.pool.Discover(f.t.Context(), must[Connection](f.t)(ParseConnection(uri)))
}

func TestDiscoverSettlesEachWalletsDialect(t *testing.T) {
	f := newFixture(t, 1)
	for _, personality := range simnet.Personalities {
		want := Dialect{Cipher: nostrkey.NIP44, TagsReplies: true}
		if personality.NIP04Only || personality.NoInfoEvent {
			want.Cipher = nostrkey.NIP04
		}
		found, err := f.discover(f.world.Wallet(personality).URI)
		if err != nil || found.Dialect != want || !slices.Contains(found.Info.Methods, MethodPayInvoice) {
			t.Errorf("%s: got %+v, %v", personality.Name, found, err)
		}
	}
	eventually(t, "no socket is left open", func() bool { return f.world.Relay.Stats().OpenConnections == 0 })
}

func TestDiscoverAsksForTheBalanceIfInfoIsRefused(t *testing.T) {
	f := newFixture(t, 1)
	f.remote.SetFaults(simnet.Faults{Method: MethodGetInfo, ErrorCode: CodeRestricted})
	found, err := f.discover(f.remote.URI)
	if err != nil || found.Dialect.Cipher != nostrkey.NIP44 || !found.Advertised || !slices.Contains(found.Info.Methods, MethodPayInvoice) {
		t.Errorf("got %+v, %v", found, err)
	}

	f.remote.SetFaults(simnet.Faults{Revoked: true})
	_, err = f.discover(f.remote.URI)
	wantFault(t, err, fault.Forbidden, CodeUnauthorized)
}

func TestDiscoverAWalletThatAdvertisesNothingAndTagsNoReply(t *testing.T) {
	t.Parallel()
	for name, toNIP04 := range map[string]string{"silent": "", "refusing": `{"error":{"code":"UNSUPPORTED_ENCRYPTION"}}`} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.pool.ReadTimeout = time.Second
			s := newScript(t, f.world.Relay)
			f.world.Relay.Attach(s.key.Public(), func(request *nostr.Event) {
				answer := toNIP04
				if content, _ := s.conversation.Decrypt(request.Content); nostrkey.CipherOf(request.Content) == nostrkey.NIP44 && strings.Contains(content, MethodGetInfo) {
					answer = `{"result":{"methods":["get_info","pay_invoice"]}}`
				}
				go f.world.Relay.Publish(s.reply(request, answer, func(e *nostr.Event) { e.Tags = e.Tags[1:] }))
			})
			var found Discovery
			eventually(t, "the second cipher is answered in time", func() bool {
				var err error
				found, err = f.discover(s.uri)
				return err == nil
			})
			if want := (Dialect{Cipher: nostrkey.NIP44, Probe: MethodGetInfo}); found.Dialect != want {
				t.Fatalf("got %+v", found)
			}
			f.pool.ReadTimeout = long
			wallet := must[*Wallet](t)(f.pool.Open(s.uri, found.Dialect))
			must[Exchange](t)(wallet.PreparePayment(t.Context(), "lnbcrt1", 0, time.Time{})).Close()
		})
	}
}

func TestDiscoverTakesARefusalAsAnAnswer(t *testing.T) {
	f := newFixture(t, 1)
	for _, code := range []string{CodeRestricted, CodeNotImplemented, CodeInternal, "OTHER"} {
		f.remote.SetFaults(simnet.Faults{Method: "*", ErrorCode: code})
		if found, err := f.discover(f.remote.URI); err != nil || found.Dialect.Cipher != nostrkey.NIP44 {
			t.Errorf("%s: got %+v, %v", code, found, err)
		}
	}
	f.remote.SetFaults(simnet.Faults{Method: "*", ErrorCode: CodeExpired})
	_, err := f.discover(f.remote.URI)
	wantFault(t, err, fault.UpstreamFailed, "has expired")
}

func TestDiscoverWaitsForASlowWalletAndKeepsItsBetterCipher(t *testing.T) {
	f := newFixture(t, 1)
	f.pool.ReadTimeout = 10 * time.Second
	// The other cipher is tried meanwhile, and answered too.
	f.remote.SetFaults(simnet.Faults{Method: "*", Delay: 1500 * time.Millisecond})
	if found, err := f.discover(f.remote.URI); err != nil || found.Dialect.Cipher != nostrkey.NIP44 {
		t.Errorf("got %+v, %v", found, err)
	}
}
