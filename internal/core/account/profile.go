package account

import (
	"time"

	"github.com/nbd-wtf/go-nostr/nip19"
)

// Profile is what others may see of an account.
type Profile struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty" doc:"Chosen by its owner, and unverified"`
	Role      Role      `json:"role"`
	Disabled  bool      `json:"disabled"`
	CreatedAt time.Time `json:"createdAt"`
	Pubkey    string    `json:"pubkey,omitempty"`
	Npub      string    `json:"npub,omitempty"`
}

// Profile returns the account without its wallets, limits and mail address.
func (a *Account) Profile() Profile {
	p := Profile{ID: a.ID, Name: a.Name, Role: a.Role, Disabled: a.Disabled, CreatedAt: a.CreatedAt, Pubkey: a.Pubkey}
	if a.Pubkey != "" {
		p.Npub, _ = nip19.EncodePublicKey(a.Pubkey) // It was verified as a key.
	}
	return p
}
