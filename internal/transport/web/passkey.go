package web

import (
	"context"
	"encoding/json"
)

// Making or using a passkey takes two requests: the script asks for options, and then sends
// the browser's answer in the field "passkey".

func (req *request) passkeyOptions(options json.RawMessage, err error) error {
	if err != nil {
		return err
	}
	return req.json(options)
}

func (req *request) passkeyAnswer() []byte { return []byte(req.field("passkey")) }

func (s *Site) passkeySignInOptions(_ context.Context, req *request) error {
	return req.passkeyOptions(s.SignIns.PasskeySignInOptions())
}

func (s *Site) signInWithPasskey(ctx context.Context, req *request) error {
	signedIn, err := s.SignIns.OnlyAs(req.field("only")).SignInPasskey(ctx, req.passkeyAnswer(), req.field("ticket"))
	if err != nil {
		return err
	}
	return req.finishSignIn(signedIn, req.field("next"))
}

func (s *Site) passkeySignUpOptions(ctx context.Context, req *request) error {
	return req.passkeyOptions(s.SignIns.PasskeySignUpOptions(ctx, req.field("ticket")))
}

func (s *Site) signUpWithPasskey(ctx context.Context, req *request) error {
	signedIn, err := s.SignIns.SignUpPasskey(ctx, req.passkeyAnswer(), req.field("ticket"))
	if err != nil {
		return err
	}
	return req.finishSignIn(signedIn, req.field("next"))
}

func (s *Site) addPasskeyOptions(ctx context.Context, req *request) error {
	return req.passkeyOptions(s.SignIns.AddPasskeyOptions(ctx, req.caller.Actor))
}

func (s *Site) addPasskey(ctx context.Context, req *request) error {
	return req.finish(s.SignIns.AddPasskey(ctx, req.caller.Actor, req.field("name"), req.passkeyAnswer()), accountPath, "The passkey was added.")
}

func (s *Site) removePasskey(ctx context.Context, req *request) error {
	return req.finish(s.SignIns.RemovePasskey(ctx, req.caller.Actor, req.id()), accountPath, "The passkey was removed.")
}
