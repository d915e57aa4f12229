package web

import (
	"context"
	"encoding/json"
	"html/template"

	"github.com/satchel-mcp/satchel/internal/core/nip46"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// The page holds the sockets to a remote signer's relays and the state between
// steps, so no request has to wait for the signer.

func (s *Site) startSigner(_ context.Context, req *request) error {
	step, err := s.RemoteSigner.Start(req.field("bunker"), json.RawMessage(req.field("template")))
	if err != nil {
		return err
	}
	answer := struct {
		nip46.Step
		QR template.HTML `json:"qr,omitempty"`
	}{Step: step}
	if step.Link != "" {
		if answer.QR, err = page.QR(step.Link); err != nil {
			return err
		}
	}
	return req.json(answer)
}

func (s *Site) advanceSigner(_ context.Context, req *request) error {
	step, err := s.RemoteSigner.Advance(req.field("state"), req.field("frame"))
	if err != nil {
		return err
	}
	return req.json(step)
}
