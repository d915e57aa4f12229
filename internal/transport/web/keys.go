package web

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
)

var newKeyPage = newPage("key-new", "key-parts", "terms")

type newKeyView struct {
	Terms            termsView
	Endpoint, MCPURL string
}

func (s *Site) showNewKey(_ context.Context, req *request) error {
	f := termsForm(connection.DefaultKeyTerms(req.account(), s.Now()))
	for _, choice := range expiryChoices {
		if choice.After == connection.KeyLifetime {
			f.Set("ends", choice.Value)
		}
	}
	return req.show(newKeyPage, appsPath, "New agent key", newKeyView{Terms: req.termsView(f, time.Time{}), Endpoint: s.Endpoint, MCPURL: s.mcpURL()})
}

func (s *Site) createKey(ctx context.Context, req *request) error {
	edit, err := req.termsEdit()
	if err != nil {
		return err
	}
	issued, err := s.Connections.CreateKey(ctx, req.caller.Actor, req.field("name"), edit)
	if err != nil {
		return err
	}
	return req.reveal(issued.Key)
}

func (s *Site) replaceKey(ctx context.Context, req *request) error {
	issued, err := s.Connections.ReplaceKey(ctx, req.caller.Actor, req.id())
	if err != nil {
		return err
	}
	return req.reveal(issued.Key)
}
