package bench

import (
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/nbd-wtf/go-nostr"
	remote "github.com/nbd-wtf/go-nostr/nip46"

	"github.com/satchel-mcp/satchel/internal/core/nip46"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
)

const (
	signUpPath   = "/sign-up/passkey"
	signInPath   = "/sign-in/passkey"
	passkeysPath = "/wallet/account/passkeys"
	nostrKeyPath = "/wallet/account/nostr"
)

// credentials are the ways to sign in, and the forms that add and remove them.
var credentials = []scenario{
	repeated("page /sign-in", func(*scene) request { return request{method: http.MethodGet, path: "/sign-in"} }),
	singleUse("POST /api/sign-in", func(s *scene) request {
		return request{http.MethodPost, "/api/sign-in", nil, []string{"Authorization", s.owner.Script.NIP98(http.MethodPost, "/api/sign-in")}}
	}),

	repeated("form "+signUpPath+"/options", func(*scene) request { return posted(signUpPath+"/options", nil, nil) }),
	singleUse("form "+signUpPath, func(s *scene) request {
		return s.ceremony(signUpPath, new(identitytest.NewPasskey(s.in.URL)).Create, nil)
	}),
	repeated("form "+signInPath+"/options", func(*scene) request { return posted(signInPath+"/options", nil, nil) }),
	singleUse("form "+signInPath, func(s *scene) request { return s.ceremony(signInPath, s.addPasskey(s.in.Owner()).Get, nil) }),
	repeated("form "+passkeysPath+"/options", func(s *scene) request { return posted(passkeysPath+"/options", nil, s.withCookie(s.owner)) }),
	singleUse("form "+passkeysPath, func(s *scene) request {
		return s.ceremony(passkeysPath, new(identitytest.NewPasskey(s.in.URL)).Create, s.withCookie(s.in.Owner()))
	}),
	singleUse("form "+passkeysPath+"/{id}/remove", func(s *scene) request {
		owner := s.in.Owner()
		return posted(passkeysPath+"/"+s.addPasskey(owner).ID+"/remove", nil, s.withCookie(owner))
	}),
	repeated("form /approve/{paymentId}/options", func(s *scene) request {
		owner, waiting := s.unresolved("AWAITING_APPROVAL")
		s.addPasskey(owner)
		return posted("/approve/"+waiting.PaymentID+"/options", nil, s.withCookie(owner))
	}),
	singleUse("form /approve/{paymentId}, by passkey", func(s *scene) request {
		owner, waiting := s.unresolved("AWAITING_APPROVAL")
		return s.ceremony("/approve/"+waiting.PaymentID, s.addPasskey(owner).Get, s.withCookie(owner))
	}),

	singleUse("form "+nostrKeyPath, func(s *scene) request {
		removal := s.nostrKeyRemoval()
		s.send(removal)
		unsigned := s.eventOn("/wallet/account", nostrKeyPath, removal.headers...)
		return request{http.MethodPost, nostrKeyPath, url.Values{"nostr": {string(identitytest.Sign(nostrkey.Generate(), []byte(unsigned)))}}, removal.headers}
	}),
	singleUse("form "+nostrKeyPath+"/remove", (*scene).nostrKeyRemoval),

	repeated("form /signer/start, with a QR code", func(s *scene) request { return s.signerStart("") }),
	repeated("form /signer/start, with bunker://", func(s *scene) request { return s.signerSteps()[0] }),
	repeated("form /signer/advance, connected", func(s *scene) request { return s.signerSteps()[1] }),
	repeated("form /signer/advance, signed", func(s *scene) request { return s.signerSteps()[2] }),
}

// ceremony gets a form's passkey options, and returns the form with the device's answer.
func (s *scene) ceremony(path string, device func(options []byte) []byte, cookie []string) request {
	options := s.answer(posted(path+"/options", nil, cookie))
	return posted(path, url.Values{"passkey": {string(device([]byte(options.Body)))}}, cookie)
}

func (s *scene) addPasskey(owner *e2e.Owner) *identitytest.Passkey {
	passkey := new(identitytest.NewPasskey(s.in.URL))
	s.send(s.ceremony(passkeysPath, passkey.Create, s.withCookie(owner)))
	return passkey
}

// nostrKeyRemoval is for a new account, which a passkey will still lead to.
func (s *scene) nostrKeyRemoval() request {
	owner := s.in.Owner()
	s.addPasskey(owner)
	return posted(nostrKeyPath+"/remove", nil, s.withCookie(owner))
}

// eventOn returns the Nostr event that a page wants signed for one of its actions.
func (s *scene) eventOn(page, action string, headers ...string) string {
	return s.answer(request{http.MethodGet, page, nil, headers}).Find(`[data-nostr][formaction="`+action+`"]`).AttrOr("data-event", "")
}

func (s *scene) signerStart(bunkerURI string) request {
	return posted("/signer/start", url.Values{"bunker": {bunkerURI}, "template": {s.eventOn("/sign-in", "/api/sign-in")}}, nil)
}

// signerSteps has go-nostr's signer sign the sign-in event, and returns the page's
// requests. The page holds all state, so each can be sent again.
func (s *scene) signerSteps() []request {
	key := nostrkey.Generate()
	signer := remote.NewStaticKeySigner(key.Reveal())
	steps := []request{s.signerStart("bunker://" + key.Public() + "?relay=wss://relay.invalid")}
	for {
		var step nip46.Step
		check(s.t, s.answer(steps[len(steps)-1]).Decode(&step))
		if step.Event != nil {
			return steps
		}
		if len(step.Send) == 0 {
			s.t.Fatalf("step %d has nothing for the signer", len(steps))
		}
		var asked nostr.Event
		check(s.t, json.Unmarshal([]byte(step.Send[0]), &[]any{new(string), &asked}))
		_, _, answer, err := signer.HandleRequest(&asked)
		check(s.t, err)
		steps = append(steps, posted("/signer/advance", url.Values{"state": {step.State}, "frame": {`["EVENT","satchel",` + answer.String() + `]`}}, nil))
	}
}

// answer makes a request as part of a set-up.
func (s *scene) answer(r request) *e2e.Response {
	response := s.in.Do(r.method, r.path, r.body, r.headers...)
	if failed(response) {
		s.t.Fatalf("%s %s: %.400s", r.method, r.path, response)
	}
	return response
}
