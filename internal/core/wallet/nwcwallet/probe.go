package nwcwallet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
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
	return !slices.Contains(p.Forbidden, method) && (len(p.Info.Methods) == 0 || slices.Contains(p.Info.Methods, method))
}

// note remembers a method that is not allowed. It returns err only if the connection has expired.
func (p *probed) note(method string, err error) error {
	if fault.Is(err, fault.Forbidden) {
		p.Forbidden = append(p.Forbidden, method)
	}
	if nwc.RefusalCode(err) == nwc.CodeExpired {
		return err
	}
	return nil
}

// cannot lists what the connection is known not to allow.
func (p *probed) cannot() (lacking []wallet.Ability) {
	for _, need := range []struct {
		ability wallet.Ability
		anyOf   []string
	}{
		{wallet.ShowBalance, []string{nwc.MethodGetBalance}},
		{wallet.Receive, []string{nwc.MethodMakeInvoice}},
		{wallet.ListHistory, []string{nwc.MethodListTransactions}},
		{wallet.CheckPayments, []string{nwc.MethodLookupInvoice, nwc.MethodListTransactions}},
	} {
		if !slices.ContainsFunc(need.anyOf, p.allows) {
			lacking = append(lacking, need.ability)
		}
	}
	return lacking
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
	found, err := c.examine(ctx, connection)
	// Trying again will not help with these, nor is it the caller who is forbidden.
	if errors.Is(err, egress.ErrRefused) || endings[nwc.RefusalCode(err)] != nil {
		return wallet.Connection{}, fault.New(fault.InvalidArgument, "%s", fault.From(err).Message)
	}
	return found, err
}

func (c *Connector) examine(ctx context.Context, connection nwc.Connection) (wallet.Connection, error) {
	discovery, err := c.Relays.Discover(ctx, connection)
	if err != nil {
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
	if network == "" {
		if network = bolt11.Mainnet; c.OnlyRelay != "" {
			network = bolt11.Regtest
		}
	}
	if found.Advertised && found.allows(nwc.MethodLookupInvoice) && !found.allows(nwc.MethodListTransactions) {
		asking, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		_, refusal := remote.Lookup(asking, strings.Repeat("0", 64))
		if err := found.note(nwc.MethodLookupInvoice, refusal); err != nil {
			return wallet.Connection{}, err
		}
	}
	stored, err := json.Marshal(dialect{Dialect: found.Dialect, NoBudget: !slices.Contains(found.Info.Methods, nwc.MethodGetBudget)})
	return wallet.Connection{
		ConnectionString: connection.Reveal(), Dialect: stored,
		Alias: found.Info.Alias, Network: network, CanSend: found.allows(nwc.MethodPayInvoice), Cannot: found.cannot(),
	}, err
}

// Identify needs both keys: a custodian has one service key for all its users.
func (c *Connector) Identify(connectionString string) (string, error) {
	connection, err := nwc.ParseConnection(connectionString)
	if err != nil {
		return "", err
	}
	return connection.Wallet + connection.Secret.Public(), nil
}

// learnNetwork believes a wallet that admits to a test network. Some say
// mainnet whatever they are on, so that claim is held against an invoice: one
// from the history or, for the NIP-04 wallets that are known to say so and for
// those that name no network, one made for the purpose. It returns "" if nothing tells.
func (p *probed) learnNetwork(ctx context.Context, remote *nwc.Wallet) (bolt11.Network, error) {
	claimed := claimedNetwork(p.Info.Network)
	if claimed != "" && claimed != bolt11.Mainnet {
		return claimed, nil
	}
	if p.allows(nwc.MethodListTransactions) {
		listing, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		history, err := remote.Transactions(listing, nwc.Filter{Unpaid: true, Limit: 5})
		if err := p.note(nwc.MethodListTransactions, err); err != nil {
			return "", err
		}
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
		return cmp.Or(networkOf(made), claimed), p.note(nwc.MethodMakeInvoice, err)
	}
	return claimed, nil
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
