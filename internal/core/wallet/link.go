package wallet

import (
	"context"
	"crypto/rand"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// LinkLifetime is how long an owner has to approve in the wallet and come back.
	LinkLifetime = 15 * time.Minute
	linkPurpose  = "wallet link"
	maxNextBytes = 16 << 10
)

// pendingLink waits for the owner's return from the wallet. An account has one at most.
type pendingLink struct {
	// WalletID is the wallet that the link makes, so it can make only one.
	WalletID string `json:"wallet"`
	// Sealed is the key. It opens only with the state in the return URL.
	Sealed    []byte    `json:"sealed"`
	Next      string    `json:"next,omitempty"`
	ExpiresAt time.Time `json:"expiresAt"`
}

func (p *pendingLink) DropAfter() time.Time { return p.ExpiresAt }

func pendingLinkAt(accountID string) *store.Record[pendingLink] {
	return store.At[pendingLink](store.Key{Partition: account.Partition(accountID), Sort: "pending-wallet"})
}

// linkBinding is what a link's key is sealed to. Signing out everywhere changes it, or whoever
// began a link with a stolen cookie could still lead the owner to the return URL.
func linkBinding(c *access.Caller, state string) []string {
	return []string{linkPurpose, c.AccountID, strconv.Itoa(c.Account.Value.Generation), state}
}

// BeginLink makes a key, and returns the wallet's page that approves it. That
// page returns to returnTo. next is kept for FinishLink to give back. An earlier
// link of the account stops working.
func (s *Service) BeginLink(ctx context.Context, c *access.Caller, request LinkRequest, returnTo, next string) (approvalURL string, err error) {
	switch {
	case request.Budget <= 0 || !request.Budget.Valid():
		return "", fault.New(fault.InvalidArgument, "Give the budget in the wallet, as a number of sats.")
	case !slices.Contains(Renewals, request.Renewal):
		return "", fault.New(fault.InvalidArgument, "Choose how often the budget renews.")
	case len(next) > maxNextBytes:
		return "", fault.New(fault.InvalidArgument, "The address of this page is too long to come back to. Add the wallet from the Wallet page.")
	}
	if err := checkRoom(&c.Account.Value); err != nil {
		return "", err
	}
	state := rand.Text()
	key, approvalURL, err := s.Linker.Begin(request, returnTo+"?state="+state)
	if err != nil {
		return "", err
	}
	if err := c.RequireFresh(); err != nil {
		return "", err
	}
	link := pendingLink{WalletID: ids.New(IDKind, s.Now()), Next: next, ExpiresAt: s.Now().UTC().Add(LinkLifetime)}
	link.Sealed = s.Keys.Seal([]byte(key), linkBinding(c, state)...)
	return approvalURL, store.Retry(ctx, func() error {
		record := pendingLinkAt(c.AccountID)
		if err := store.Load(ctx, s.Store, record); err != nil {
			return err
		}
		record.Value = link
		return store.Save(ctx, s.Store, record.Put())
	})
}

// FinishLink adds the wallet that the owner came back from. The sign-in was fresh
// when the link began, and need not be now. A link whose wallet does not answer
// can be tried again. The error is NOT_FOUND if there is no such link.
func (s *Service) FinishLink(ctx context.Context, c *access.Caller, returned url.Values) (added Summary, next string, err error) {
	record := pendingLinkAt(c.AccountID)
	if err := store.Load(ctx, s.Store, record); err != nil {
		return Summary{}, "", err
	}
	link := record.Value
	key, err := s.Keys.Open(link.Sealed, linkBinding(c, returned.Get("state"))...)
	if err == nil {
		next = link.Next
	}
	if err != nil || !s.Now().Before(link.ExpiresAt) || c.Account.Value.Wallet(link.WalletID) != nil {
		return Summary{}, next, fault.New(fault.NotFound,
			"This request to connect a wallet was used already, is more than %d minutes old, is not this account's latest, or was made before you signed out everywhere. Nothing was added just now.", LinkLifetime/time.Minute)
	}
	connectionString, err := s.Linker.Complete(string(key), returned)
	if err != nil {
		return Summary{}, next, err
	}
	if added, err = s.add(ctx, c, link.WalletID, "", connectionString); err == nil {
		_ = store.Save(ctx, s.Store, record.Delete()) // It is spent either way, and soon dropped.
	}
	return added, next, err
}
