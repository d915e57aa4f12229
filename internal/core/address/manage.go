package address

import (
	"cmp"
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Availability says whether a username can be claimed.
type Availability struct {
	Username  string `json:"username"`
	Available bool   `json:"available"`
	Reason    string `json:"reason,omitempty"`
}

// Available answers for a name that is not valid too, with the reason.
func (s *Service) Available(ctx context.Context, username string) (Availability, error) {
	record, err := s.find(ctx, username)
	switch {
	case fault.Is(err, fault.InvalidArgument):
		return Availability{Reason: fault.From(err).Message}, nil
	case err != nil:
		return Availability{}, err
	case record.Exists():
		return Availability{Username: record.Value.Username, Reason: "That username is taken."}, nil
	default:
		return Availability{Username: record.Value.Username, Available: true}, nil
	}
}

// Create claims a username for one of the caller's wallets. An account's first
// address is its primary one.
func (s *Service) Create(ctx context.Context, c *access.Caller, username, walletID string) (Address, error) {
	w, err := receiving(c, walletID)
	if err != nil {
		return Address{}, err
	}
	return s.change(ctx, c, username, "address.created", func(record *store.Record[claim], b *book) (string, error) {
		name := record.Value.Username
		switch {
		case inUse(record) || record.Exists() && record.Value.AccountID != c.AccountID:
			return "", fault.New(fault.Conflict, "The address %s is taken.", s.address(name))
		// An agent could otherwise undo the owner's deletion, into a wallet of its choice.
		case record.Exists() && c.Via != access.Cookie:
			return "", fault.New(fault.Conflict, "The address %s was deleted. Only its owner can bring it back, in Satchel's web app.", s.address(name))
		case len(b.Usernames) >= MaxAddresses:
			return "", fault.New(fault.Conflict, "An account can have at most %d lightning addresses.", MaxAddresses)
		case record.Exists() && record.Value.WalletID != w.ID && !c.Fresh:
			return "", account.ErrStaleSignIn
		}
		record.Value = claim{Username: name, AccountID: c.AccountID, WalletID: w.ID, CreatedAt: s.Now().UTC(), Disabled: record.Value.Disabled}
		b.Usernames, b.Primary = append(b.Usernames, name), cmp.Or(b.Primary, name)
		return "created", nil
	})
}

// receiving finds one of the caller's wallets that an address can pay into.
func receiving(c *access.Caller, walletID string) (account.Wallet, error) {
	w, err := c.Wallet(walletID)
	if err == nil && w.CannotReceive() {
		err = fault.New(fault.Conflict, "The connection of the wallet “%s” cannot make invoices, so an address on it could not be paid. Choose another wallet, or give this one a connection that may receive.", w.Name)
	}
	return w, err
}

// Delete stops an address. Its username stays with the account.
func (s *Service) Delete(ctx context.Context, c *access.Caller, username string) error {
	_, err := s.edit(ctx, c, username, "address.deleted", func(own *claim, b *book) (string, error) {
		own.DeletedAt = s.Now().UTC()
		b.Usernames = slices.DeleteFunc(b.Usernames, func(name string) bool { return name == own.Username })
		if b.Primary == own.Username {
			b.Primary = cmp.Or(b.Usernames...)
		}
		return "deleted", nil
	})
	return err
}

// SetPrimary chooses the address that stands for the account.
func (s *Service) SetPrimary(ctx context.Context, c *access.Caller, username string) (Address, error) {
	return s.edit(ctx, c, username, "address.preferred", func(own *claim, b *book) (string, error) {
		b.Primary = own.Username
		return "chose", nil
	})
}

// SetWallet sends an address's future payments to another wallet.
func (s *Service) SetWallet(ctx context.Context, c *access.Caller, username, walletID string) (Address, error) {
	if err := c.RequireFresh(); err != nil {
		return Address{}, err
	}
	w, err := receiving(c, walletID)
	if err != nil {
		return Address{}, err
	}
	return s.edit(ctx, c, username, "address.redirected", func(own *claim, _ *book) (string, error) {
		err := c.CheckRevision(own.WalletID, w.ID)
		own.WalletID = w.ID
		return "redirected", err
	})
}

// SetDisabled lets an operator stop any account's address, or start it again.
func (s *Service) SetDisabled(ctx context.Context, c *access.Caller, username string, disabled bool) (Address, error) {
	if err := c.RequireRole(account.Operator); err != nil {
		return Address{}, err
	}
	before, after := "enabled", "disabled"
	if !disabled {
		if err := c.RequireFresh(); err != nil {
			return Address{}, err
		}
		before, after = after, before
	}
	var result Address
	err := store.Retry(ctx, func() error {
		record, err := s.find(ctx, username)
		if err != nil {
			return err
		}
		if !inUse(record) {
			return s.notFound(record.Value.Username)
		}
		owner, b := account.At(record.Value.AccountID), bookAt(record.Value.AccountID)
		if err := store.Load(ctx, s.Store, owner, b); err != nil {
			return err
		}
		if !disabled && owner.Value.Disabled {
			return fault.New(fault.Conflict, "This address’s account is disabled, so it cannot be paid. Enable the account first.")
		}
		unchanged := record.Value.Disabled == disabled
		record.Value.Disabled = disabled
		result = s.describe(record.Value, b.Value, &owner.Value)
		if unchanged {
			return nil
		}
		entry := c.Audit(s.Now(), record.Value.AccountID, "address."+after, after+" the address "+result.Address, activity.Implied("address", before, after))
		return store.Save(ctx, s.Store, append(entry, record.Put())...)
	})
	if err != nil {
		return Address{}, err
	}
	return result, nil
}

// Get returns one of the caller's addresses.
func (s *Service) Get(ctx context.Context, c *access.Caller, username string) (Address, error) {
	b := bookAt(c.AccountID)
	record, err := s.find(ctx, username, b)
	if err != nil {
		return Address{}, err
	}
	if !owns(c, record) {
		return Address{}, s.notFound(record.Value.Username)
	}
	return s.describe(record.Value, b.Value, &c.Account.Value), nil
}

// List returns the caller's addresses, oldest first.
func (s *Service) List(ctx context.Context, c *access.Caller) ([]Address, error) {
	addresses, err := s.list(ctx, c.AccountID, &c.Account.Value)
	return slices.DeleteFunc(addresses, func(a Address) bool { return !invoice.Given(c, a.WalletID) }), err
}

// ListOf shows a viewer any account's addresses.
func (s *Service) ListOf(ctx context.Context, c *access.Caller, accountID string) ([]Address, error) {
	if err := c.RequireRole(account.Viewer); err != nil {
		return nil, err
	}
	owner := account.At(accountID)
	if err := store.Load(ctx, s.Store, owner); err != nil {
		return nil, err
	}
	if !owner.Exists() {
		return nil, fault.New(fault.NotFound, "There is no such account.")
	}
	return s.list(ctx, accountID, &owner.Value)
}

func (s *Service) list(ctx context.Context, accountID string, owner *account.Account) ([]Address, error) {
	b := bookAt(accountID)
	if err := store.Load(ctx, s.Store, b); err != nil {
		return nil, err
	}
	keys := make([]store.Key, len(b.Value.Usernames))
	for i, username := range b.Value.Usernames {
		keys[i] = claimAt(username).Key
	}
	claims, err := store.LoadExisting[claim](ctx, s.Store, keys)
	if err != nil {
		return nil, err
	}
	addresses := make([]Address, len(claims))
	for i, record := range claims {
		addresses[i] = s.describe(record.Value, b.Value, owner)
	}
	return addresses, nil
}

func owns(c *access.Caller, record *store.Record[claim]) bool {
	return inUse(record) && record.Value.AccountID == c.AccountID && invoice.Given(c, record.Value.WalletID)
}

// edit is change for an address that the caller already has.
func (s *Service) edit(ctx context.Context, c *access.Caller, username, kind string, apply func(*claim, *book) (string, error)) (Address, error) {
	return s.change(ctx, c, username, kind, func(record *store.Record[claim], b *book) (string, error) {
		if !owns(c, record) {
			return "", s.notFound(record.Value.Username)
		}
		return apply(&record.Value, b)
	})
}

// change commits a claim and the caller's book together, with an activity entry of the
// verb that apply returns. A change that changes nothing commits nothing.
func (s *Service) change(ctx context.Context, c *access.Caller, username, kind string, apply func(*store.Record[claim], *book) (string, error)) (Address, error) {
	var result Address
	err := store.Retry(ctx, func() error {
		b := bookAt(c.AccountID)
		record, err := s.find(ctx, username, b)
		if err != nil {
			return err
		}
		old, oldPrimary := record.Value, b.Value.Primary
		verb, err := apply(record, &b.Value)
		if err != nil {
			return err
		}
		result = s.describe(record.Value, b.Value, &c.Account.Value)
		if record.Value == old && b.Value.Primary == oldPrimary {
			return nil
		}
		changes := activity.Diff(s.values(c, old, oldPrimary), s.values(c, record.Value, b.Value.Primary))
		entry := c.Audit(s.Now(), c.AccountID, kind, verb+" the address "+result.Address, changes...)
		return store.Save(ctx, s.Store, append(entry, record.Put(), b.Put())...)
	})
	if err != nil {
		return Address{}, err
	}
	return result, nil
}

// values are what an activity entry compares.
func (s *Service) values(c *access.Caller, own claim, primary string) []activity.Value {
	var wallet string
	if own.DeletedAt.IsZero() {
		wallet = c.Account.Value.WalletText(own.WalletID)
	}
	if primary != "" {
		primary = s.address(primary)
	}
	return []activity.Value{{Field: "wallet", Text: wallet}, {Field: "primary address", Text: primary}}
}
