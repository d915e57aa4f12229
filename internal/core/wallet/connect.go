package wallet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
)

const (
	// IDKind begins the ID of every wallet.
	IDKind = "wal"
	// MaxWallets is how many an account may have in use.
	MaxWallets = 20
	// maxKept bounds the account's record, which also holds removed wallets.
	maxKept = 2 * MaxWallets
	// keepRemoved outlasts the reconciliation of a removed wallet's payments.
	keepRemoved = 30 * 24 * time.Hour

	// These leave time in a request to check the network, and to store the wallet.
	probeTimeout   = 25 * time.Second
	historyTimeout = 4 * time.Second
)

// Add checks a connection string against the wallet itself, then seals it. An
// empty name means the wallet's own.
func (s *Service) Add(ctx context.Context, c *access.Caller, name, connectionString string) (Summary, error) {
	if err := c.RequireFresh(); err != nil {
		return Summary{}, err
	}
	name, err := checkName(name)
	if err != nil {
		return Summary{}, err
	}
	if err := checkRoom(&c.Account.Value); err != nil {
		return Summary{}, err
	}
	found, err := s.probe(ctx, connectionString)
	if err != nil {
		return Summary{}, err
	}
	alias, _ := checkName(found.Info.Alias)
	w := account.Wallet{ID: ids.New(IDKind, s.Now()), Name: cmp.Or(name, alias, "Wallet"), CreatedAt: s.Now().UTC()}
	s.connect(c.AccountID, &w, found)
	return s.update(ctx, c, "wallet.added", func(current *access.Caller) (*account.Wallet, string, error) {
		a := &current.Account.Value
		if err := s.makeRoom(a); err != nil {
			return nil, "", err
		}
		a.Wallets = append(a.Wallets, w)
		return a.Wallet(w.ID), fmt.Sprintf("Added the wallet “%s”.", w.Name), nil
	})
}

// Replace gives a wallet a new connection string. Its name, rules, addresses
// and the apps that may use it stay.
func (s *Service) Replace(ctx context.Context, c *access.Caller, walletID, connectionString string) (Summary, error) {
	if err := c.RequireFresh(); err != nil {
		return Summary{}, err
	}
	if _, err := named(c, walletID); err != nil {
		return Summary{}, err
	}
	found, err := s.probe(ctx, connectionString)
	if err != nil {
		return Summary{}, err
	}
	return s.edit(ctx, c, walletID, "wallet.reconnected", func(_ *account.Account, w *account.Wallet) (string, error) {
		s.connect(c.AccountID, w, found)
		return fmt.Sprintf("Replaced the connection string of the wallet “%s”.", w.Name), nil
	})
}

func checkRoom(a *account.Account) error {
	if len(slices.DeleteFunc(slices.Clone(a.Wallets), account.Wallet.Removed)) >= MaxWallets {
		return fault.New(fault.Conflict, "An account can have at most %d wallets. Remove one first.", MaxWallets)
	}
	return nil
}

func (s *Service) makeRoom(a *account.Account) error {
	if err := checkRoom(a); err != nil || len(a.Wallets) < maxKept {
		return err
	}
	i := slices.IndexFunc(a.Wallets, func(w account.Wallet) bool { return w.Removed() && s.Now().Sub(w.RemovedAt) > keepRemoved })
	if i < 0 {
		return fault.New(fault.Conflict, "Too many wallets were removed in the last 30 days. Restore one and replace its connection string instead.")
	}
	a.Wallets = slices.Delete(a.Wallets, i, i+1)
	return nil
}

// probed is a connection that has been seen to work.
type probed struct {
	nwc.Discovery
	connection nwc.Connection
	network    bolt11.Network
}

// allows gives a wallet that lists no methods the benefit of the doubt.
func (p *probed) allows(method string) bool {
	return len(p.Info.Methods) == 0 || slices.Contains(p.Info.Methods, method)
}

func (s *Service) connect(accountID string, w *account.Wallet, found *probed) {
	w.Sealed = s.seal(accountID, w.ID, found.connection.Reveal())
	w.Dialect, w.Network, w.CanSend = found.Dialect, string(found.network), found.allows(nwc.MethodPayInvoice)
}

func (s *Service) probe(ctx context.Context, connectionString string) (*probed, error) {
	connection, err := nwc.ParseConnection(connectionString)
	if err != nil {
		return nil, err
	}
	if s.OnlyRelay != "" && !slices.Equal(connection.Relays, []string{s.OnlyRelay}) {
		return nil, fault.New(fault.InvalidArgument, "This is a sandbox, which takes no real wallet. Use one from its /sandbox page, or start satchel serve --live.")
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	found := &probed{connection: connection}
	if found.Discovery, err = s.Relays.Discover(ctx, connection); err != nil {
		// Trying again will not help with these, nor is it the caller who is forbidden.
		if errors.Is(err, egress.ErrRefused) || fault.Is(err, fault.Forbidden) {
			return nil, fault.New(fault.InvalidArgument, "%s", fault.From(err).Message)
		}
		return nil, err
	}
	remote, err := s.Relays.Open(connection.Reveal(), found.Dialect)
	if err != nil {
		return nil, err
	}
	found.network, err = found.learnNetwork(ctx, remote)
	return found, err
}

// learnNetwork believes a wallet that admits to a test network. Some say
// mainnet whatever they are on, so that claim is held against an invoice: one
// from the history or, for the NIP-04 wallets that are known to say so and for
// those that name no network, one made for the purpose.
func (p *probed) learnNetwork(ctx context.Context, remote *nwc.Wallet) (bolt11.Network, error) {
	claimed := claimedNetwork(p.Info.Network)
	if claimed != "" && claimed != bolt11.Mainnet {
		return claimed, nil
	}
	if p.allows(nwc.MethodListTransactions) {
		listing, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		history, _ := remote.Transactions(listing, nwc.Filter{Unpaid: true, Limit: 5})
		if network := networkOf(history...); network != "" {
			return network, nil
		}
	}
	if (claimed == "" || p.Dialect.Cipher == nostrkey.NIP04) && p.allows(nwc.MethodMakeInvoice) {
		made, err := remote.MakeInvoice(ctx, nwc.InvoiceRequest{Amount: msat.Sat, Description: "Satchel's connection check. Do not pay.", ExpirySeconds: 60})
		// Silence on a method that it lists will pass, while a wrong guess would stay.
		if fault.Is(err, fault.WalletUnavailable) && len(p.Info.Methods) > 0 {
			return "", err
		}
		return cmp.Or(networkOf(made), bolt11.Mainnet), nil
	}
	return bolt11.Mainnet, nil
}

func networkOf(transactions ...nwc.Transaction) bolt11.Network {
	for _, tx := range transactions {
		if invoice, err := bolt11.Decode(tx.Invoice); err == nil {
			return invoice.Network
		}
	}
	return ""
}

func claimedNetwork(name string) bolt11.Network {
	switch name {
	case "mainnet", "bitcoin":
		return bolt11.Mainnet
	case "testnet", "testnet3", "testnet4":
		return bolt11.Testnet
	case "signet", "mutinynet":
		return bolt11.Signet
	case "regtest":
		return bolt11.Regtest
	default:
		return ""
	}
}
