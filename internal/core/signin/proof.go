package signin

import (
	"context"
	"encoding/json"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// No handler serves this path, so an event made for it cannot sign anyone in.
const proofPath = "/confirm"

// Proof is a signature by the owner's Nostr key or passkey over one subject, such as a
// payment to approve. One field is set.
type Proof struct {
	// NostrEvent is the event from ProofEvent, signed.
	NostrEvent json.RawMessage
	// Passkey is the browser's answer to PasskeyProofOptions.
	Passkey json.RawMessage
}

// ProofEvent is the unsigned event that confirms subject. Signers show its content.
func (s *Service) ProofEvent(subject string) json.RawMessage {
	return s.unsignedEvent(proofPath, "Confirm in Satchel: "+subject, nostr.Tag{"subject", subject})
}

// Confirm returns FORBIDDEN unless the account's owner signed subject in the last five
// minutes. The proof is not used up, so subject must name something that can happen only
// once.
func (s *Service) Confirm(ctx context.Context, accountID, subject string, proof Proof) error {
	switch {
	case len(proof.NostrEvent) > 0:
		return s.confirmByEvent(ctx, accountID, subject, proof.NostrEvent)
	case len(proof.Passkey) > 0:
		return s.confirmByPasskey(ctx, accountID, subject, proof.Passkey)
	default:
		return fault.New(fault.Forbidden, "This needs a passkey or a Nostr signature.")
	}
}

func (s *Service) confirmByEvent(ctx context.Context, accountID, subject string, signed []byte) error {
	event, err := s.verifyEvent(fault.Forbidden, signed, proofPath)
	if err != nil {
		return err
	}
	if nostrkey.Tag(event, "subject") != subject {
		return fault.New(fault.Forbidden, "The signature confirms something else.")
	}
	acct, err := account.Load(ctx, s.Store, accountID)
	if err != nil {
		return err
	}
	if event.PubKey != acct.Value.Pubkey {
		return fault.New(fault.Forbidden, "The signature is not by this account's Nostr key.")
	}
	return nil
}
