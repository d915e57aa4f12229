package connection

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

var errNotFound = fault.New(fault.NotFound, "This account has no connection with that ID.").
	Plainly("Your account has no such app.")

// Service makes, changes and ends connections, and issues their tokens.
type Service struct {
	Store  store.Store
	Tokens token.Signer
	Now    func() time.Time
}

// authenticateClient checks that a request comes from the client that was given a
// code or a token. A public client may leave its ID out.
func (s *Service) authenticateClient(ctx context.Context, credentials client.Credentials, clientID string) (*store.Record[client.Client], error) {
	if credentials.ID == "" {
		credentials.ID = clientID
	}
	record := client.At(credentials.ID)
	if err := store.Load(ctx, s.Store, record); err != nil {
		return nil, err
	}
	if err := client.Authenticate(s.Tokens, record, credentials, s.Now()); err != nil {
		return nil, err
	}
	if credentials.ID != clientID {
		return nil, badGrant("This was issued to another client.")
	}
	return record, nil
}
