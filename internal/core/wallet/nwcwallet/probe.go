package nwcwallet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// These leave time in a request to check the network, and to store the wallet.
const (
	probeTimeout   = 25 * time.Second
	historyTimeout = 4 * time.Second
)

// probed is what a working connection said of itself.
type probed nwc.Discovery

// allows is true for every method of a wallet that lists none.
func (p *probed) allows(method string) bool {
	return len(p.Info.Methods) == 0 || slices.Contains(p.Info.Methods, method)
}

// Probe settles a connection's cipher, methods and network by calling the wallet.
func (c *Connector) Probe(ctx context.Context, connectionString string) (wallet.Connection, error) {
	connection, err := nwc.ParseConnection(connectionString)
	if err != nil {
		return wallet.Connection{}, err
	}
	if c.OnlyRelay != "" && !slices.Equal(connection.Relays, []string{c.OnlyRelay}) {
		return wallet.Connection{}, fault.New(fault.InvalidArgument, "This is a sandbox, which takes no real wallet. Use one from its /sandbox page, or start satchel serve --live.")
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	discovery, err := c.Relays.Discover(ctx, connection)
	if err != nil {
		// Trying again will not help with these, nor is it the caller who is forbidden.
		if errors.Is(err, egress.ErrRefused) || fault.Is(err, fault.Forbidden) {
			return wallet.Connection{}, fault.New(fault.InvalidArgument, "%s", fault.From(err).Message)
		}
		return wallet.Connection{}, err
	}
	found := probed(discovery)
	remote, err := c.Relays.Open(connection.Reveal(), found.Dialect)
	if err != nil {
		return wallet.Connection{}, err
	}
	network, err := found.learnNetwork(ctx, remote)
	if err != nil {
		return wallet.Connection{}, err
	}
	dialect, err := json.Marshal(found.Dialect)
	return wallet.Connection{
		ConnectionString: connection.Reveal(), Dialect: dialect,
		Alias: found.Info.Alias, Network: network, CanSend: found.allows(nwc.MethodPayInvoice),
	}, err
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
