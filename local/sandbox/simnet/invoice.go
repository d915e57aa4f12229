package simnet

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

const defaultExpiry = time.Hour

// Order describes an invoice to issue. Every field is optional.
type Order struct {
	// Amount is zero for an invoice that names none.
	Amount msat.Amount
	// Description is "Order N" unless set, so that two orders are two purchases.
	Description     string
	DescriptionHash string
	// NoDescription leaves the description empty.
	NoDescription bool
	// Payee names the node: the same name gives the same key.
	Payee string
	// Expiry is an hour unless set. Age dates the invoice back.
	Expiry, Age time.Duration
	// Preimage lets two invoices share a payment hash.
	Preimage string
	// HintFees adds a route hint for each fee. Only the dearest one routes, so
	// whoever pays the invoice is charged that.
	HintFees []msat.Amount
	// BlindedPaths hide the payee. Their fees are asked, and not charged.
	BlindedPaths []bolt11.BlindedPath
}

// Invoice is a payable invoice, with the secret that paying it reveals.
type Invoice struct {
	bolt11.Invoice
	Preimage string
}

// Mint issues a signed invoice from a payee outside.
func (n *Network) Mint(order Order) (Invoice, error) {
	now := n.lock()
	defer n.mu.Unlock()
	return n.issue(n.wallets[0], n.draft(order, now), order.Payee)
}

// Register is Mint without the cost of encoding and signing. The invoice's Text
// is a stand-in that this network's wallets can pay and nothing can decode.
func (n *Network) Register(order Order) Invoice {
	now := n.lock()
	defer n.mu.Unlock()
	invoice := n.draft(order, now)
	invoice.Text = "unsigned" + strconv.Itoa(n.lastID+1)
	n.open(n.wallets[0], invoice)
	return invoice
}

// Minted returns the latest invoice of that hash from Mint or Register, as it
// stands now.
func (n *Network) Minted(paymentHash string) (Transaction, bool) {
	n.lock()
	defer n.mu.Unlock()
	if tx := n.wallets[0].latest(paymentHash); tx != nil {
		return *tx, true
	}
	return Transaction{}, false
}

// Orders returns the newest invoices from Mint or Register, newest first.
func (n *Network) Orders(limit int) []Transaction {
	n.lock()
	defer n.mu.Unlock()
	var orders []Transaction
	for _, tx := range slices.Backward(n.wallets[0].history) {
		if len(orders) == limit {
			break
		}
		orders = append(orders, *tx)
	}
	return orders
}

// PayIn pays a wallet's invoice from outside. Its errors are for people to read.
func (n *Network) PayIn(invoice string) (msat.Amount, error) {
	now := n.lock()
	defer n.mu.Unlock()
	switch tx := n.invoices[invoice]; {
	case tx == nil || tx.Wallet == 0:
		return 0, errors.New("none of these wallets issued it")
	case tx.State == Settled:
		return 0, errors.New("it is already paid")
	case !now.Before(tx.ExpiresAt):
		return 0, errors.New("it has expired")
	default:
		n.credit(tx, tx.Amount, now)
		n.config.Save(*tx)
		return tx.Amount, nil
	}
}

func (n *Network) draft(order Order, now time.Time) Invoice {
	preimage, err := hex.DecodeString(order.Preimage)
	if err != nil || len(preimage) == 0 {
		preimage = make([]byte, 0, sha256.Size)
		for len(preimage) < sha256.Size {
			preimage = binary.LittleEndian.AppendUint64(preimage, n.config.Rand.Uint64())
		}
	}
	if order.Description == "" && order.DescriptionHash == "" && !order.NoDescription {
		order.Description = "Order " + strconv.Itoa(n.lastID+1)
	}
	hash := sha256.Sum256(preimage)
	return Invoice{Preimage: hex.EncodeToString(preimage), Invoice: bolt11.Invoice{
		Network:         n.config.Chain,
		Amount:          order.Amount,
		PaymentHash:     hex.EncodeToString(hash[:]),
		Payee:           n.node(order.Payee).pubkey,
		Description:     order.Description,
		DescriptionHash: order.DescriptionHash,
		CreatedAt:       now.Add(-order.Age).Truncate(time.Second).UTC(),
		Expiry:          cmp.Or(order.Expiry, defaultExpiry),
		RouteHints:      n.routeHints(order.HintFees),
		BlindedPaths:    order.BlindedPaths,
	}}
}

// routeHints returns a hint of one hop for each fee.
func (n *Network) routeHints(fees []msat.Amount) (hints []bolt11.RouteHint) {
	for _, fee := range fees {
		hop := bolt11.Hop{Node: n.node("router").pubkey, ChannelID: uint64(len(hints)) + 1, FeeBaseMsat: uint32(fee), CLTVExpiryBlocks: 40} //nolint:gosec // Tests' fees are small.
		hints = append(hints, bolt11.RouteHint{hop})
	}
	return hints
}

// issue signs a draft and makes it payable.
func (n *Network) issue(w *Wallet, invoice Invoice, payee string) (Invoice, error) {
	signed := invoice.Invoice
	if signed.DescriptionHash != "" {
		signed.Description = "" // BOLT11 takes one or the other.
	}
	text, err := bolt11.Encode(signed, n.node(payee).key)
	if err != nil {
		return Invoice{}, fmt.Errorf("encode an invoice: %w", err)
	}
	invoice.Text = text
	n.open(w, invoice)
	return invoice, nil
}

func (n *Network) open(w *Wallet, invoice Invoice) {
	tx := &Transaction{
		ID: n.nextID(), Wallet: w.number, State: Pending,
		Invoice: invoice.Text, PaymentHash: invoice.PaymentHash, Preimage: invoice.Preimage,
		Description: invoice.Description, DescriptionHash: invoice.DescriptionHash,
		Amount: invoice.Amount, CreatedAt: invoice.CreatedAt, ExpiresAt: invoice.ExpiresAt(),
	}
	for _, hint := range invoice.RouteHints {
		tx.HintFee = max(tx.HintFee, msat.Amount(hint[0].FeeBaseMsat))
	}
	n.enter(tx)
	n.config.Save(*tx)
}

// node derives a key from a name, so that a payee is the same after a restart.
func (n *Network) node(name string) *node {
	if n.nodes[name] == nil {
		seed := sha256.Sum256([]byte("simulated node " + name))
		key, public := btcec.PrivKeyFromBytes(seed[:])
		n.nodes[name] = &node{key: key, pubkey: hex.EncodeToString(public.SerializeCompressed())}
	}
	return n.nodes[name]
}
