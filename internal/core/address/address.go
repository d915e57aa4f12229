// Package address gives accounts lightning addresses at the instance's host,
// and answers the wallets that pay them.
package address

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// MaxAddresses is how many an account may have.
	MaxAddresses  = 100
	maxNameLength = 64
)

// Service manages addresses and serves their payers.
type Service struct {
	Store    store.Store
	Incoming *invoice.Service
	LNURL    *lnurl.Client
	Limiter  *ratelimit.Limiter
	Now      func() time.Time
	// Endpoint is the instance's origin.
	Endpoint string
}

// claim ties a username to an account for good: payers keep addresses, so a
// deleted one must never lead to somebody else.
type claim struct {
	Username  string    `json:"username"`
	AccountID string    `json:"accountId"`
	WalletID  string    `json:"walletId"`
	CreatedAt time.Time `json:"createdAt"`
	DeletedAt time.Time `json:"deletedAt,omitzero"`
	// Disabled is an operator's doing. It outlasts deleting and making again.
	Disabled bool `json:"disabled,omitempty"`
}

func claimAt(username string) *store.Record[claim] {
	return store.At[claim](store.Key{Partition: "address#" + username, Sort: "address"})
}

func inUse(c *store.Record[claim]) bool { return c.Exists() && c.Value.DeletedAt.IsZero() }

// book lists an account's addresses. It is apart from the account's record,
// which every request reads.
type book struct {
	// Usernames are in order of age.
	Usernames []string `json:"usernames"`
	Primary   string   `json:"primary,omitempty"`
}

func bookAt(accountID string) *store.Record[book] {
	return store.At[book](store.Key{Partition: account.Partition(accountID), Sort: "addresses"})
}

// Status says whether an address can be paid.
type Status string

// The statuses.
const (
	Active   Status = "ACTIVE"
	Disabled Status = "DISABLED"
	// NoWallet means that its wallet was removed.
	NoWallet Status = "NO_WALLET"
	// CannotReceive means that its wallet's connection makes no invoices.
	CannotReceive Status = "CANNOT_RECEIVE"
)

func (c claim) status(owner *account.Account) Status {
	switch w := owner.Wallet(c.WalletID); {
	case c.Disabled || owner.Disabled:
		return Disabled
	case w == nil || w.Removed():
		return NoWallet
	case w.CannotReceive():
		return CannotReceive
	default:
		return Active
	}
}

// Address is what callers see of one.
type Address struct {
	Username  string    `json:"username"`
	Address   string    `json:"address"`
	LNURL     string    `json:"lnurl" doc:"The same payee, for QR codes"`
	WalletID  string    `json:"walletId"`
	IsPrimary bool      `json:"isPrimary"`
	Status    Status    `json:"status" enum:"ACTIVE,DISABLED,NO_WALLET,CANNOT_RECEIVE"`
	CreatedAt time.Time `json:"createdAt"`
}

func (s *Service) describe(c claim, b book, owner *account.Account) Address {
	return Address{
		Username: c.Username, Address: s.address(c.Username), LNURL: lnurl.Encode(s.Endpoint + lnurl.WellKnownPath + c.Username),
		WalletID: c.WalletID, IsPrimary: b.Primary == c.Username, Status: c.status(owner), CreatedAt: c.CreatedAt,
	}
}

// Domain is what follows the @ in this instance's addresses.
func (s *Service) Domain() string {
	endpoint, _ := url.Parse(s.Endpoint) // The configuration was checked.
	return strings.ToLower(endpoint.Host)
}

func (s *Service) address(username string) string { return username + "@" + s.Domain() }

// username reads a name, or a whole address of this instance, as people paste it.
func (s *Service) username(text string) (string, error) {
	// A short name can look like an on-chain address, and is still a name.
	if reason := pasted.Unpayable(text); reason != "" && (len(text) > maxNameLength || strings.ContainsAny(text, "₿:")) {
		return "", fault.New(fault.InvalidArgument, "%s", reason)
	}
	text, _ = pasted.Destination(text)
	name, domain, hasDomain := strings.Cut(strings.TrimPrefix(strings.ToLower(text), "@"), "@")
	const punctuation = "._-"
	switch {
	case hasDomain && domain != s.Domain():
		return "", fault.New(fault.InvalidArgument, "That is not an address at %s. lightning_address_get_invoice reaches other domains.", s.Domain())
	case name == "" || len(name) > maxNameLength:
		return "", fault.New(fault.InvalidArgument, "A username has 1 to %d characters.", maxNameLength)
	case strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789"+punctuation) != "" || strings.Trim(name, punctuation) != name:
		return "", fault.New(fault.InvalidArgument, "A username has only the letters a to z, digits, dots, hyphens and underscores, and starts and ends with a letter or a digit.")
	}
	return name, nil
}

// find reads the claim on a username, which may be absent, and other records with it.
func (s *Service) find(ctx context.Context, text string, also ...store.Loadable) (*store.Record[claim], error) {
	username, err := s.username(text)
	if err != nil {
		return nil, err
	}
	record := claimAt(username)
	if err := store.Load(ctx, s.Store, append(also, record)...); err != nil {
		return nil, err
	}
	record.Value.Username = username
	return record, nil
}

func (s *Service) notFound(username string) error {
	return fault.New(fault.NotFound, "The lightning address %s was not found.", s.address(username))
}
