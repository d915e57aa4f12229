package web

import (
	"context"
	"encoding/json"
)

// Each ceremony is two requests: the script asks for options, and then sends
// the browser's answer in the field "passkey".

func (v *visit) passkeyOptions(options json.RawMessage, err error) error {
	if err != nil {
		return err
	}
	return v.json(options)
}

func (v *visit) passkeyAnswer() []byte { return []byte(v.field("passkey")) }

func (s *Site) passkeySignInOptions(_ context.Context, v *visit) error {
	return v.passkeyOptions(s.SignIns.PasskeySignInOptions())
}

func (s *Site) signInWithPasskey(ctx context.Context, v *visit) error {
	signedIn, err := s.SignIns.SignInPasskey(ctx, v.passkeyAnswer(), v.field("ticket"))
	if err != nil {
		return err
	}
	return v.welcome(signedIn, v.field("next"))
}

func (s *Site) passkeySignUpOptions(ctx context.Context, v *visit) error {
	return v.passkeyOptions(s.SignIns.PasskeySignUpOptions(ctx, v.field("ticket")))
}

func (s *Site) signUpWithPasskey(ctx context.Context, v *visit) error {
	signedIn, err := s.SignIns.SignUpPasskey(ctx, v.passkeyAnswer(), v.field("ticket"))
	if err != nil {
		return err
	}
	return v.welcome(signedIn, v.field("next"))
}

func (s *Site) addPasskeyOptions(ctx context.Context, v *visit) error {
	return v.passkeyOptions(s.SignIns.AddPasskeyOptions(ctx, v.caller.Actor))
}

func (s *Site) addPasskey(ctx context.Context, v *visit) error {
	return v.doneUnless(s.SignIns.AddPasskey(ctx, v.caller.Actor, v.field("name"), v.passkeyAnswer()), accountPath, "The passkey was added.")
}

func (s *Site) removePasskey(ctx context.Context, v *visit) error {
	return v.doneUnless(s.SignIns.RemovePasskey(ctx, v.caller.Actor, v.id()), accountPath, "The passkey was removed.")
}
