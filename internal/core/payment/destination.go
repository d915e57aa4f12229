package payment

import (
	"context"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
)

// destination is where a send goes. Making one reaches nobody.
type destination struct {
	// name is the same for every spelling of the destination.
	name string
	// amount is zero if the payee is to name its fixed price.
	amount msat.Amount
	// ordered is set for a send in fiat.
	ordered price.Money
	// fetch gets the invoice. isInvoice means that the caller brought it.
	fetch     func(context.Context) (Request, error)
	isInvoice bool
}

func (e *Engine) destination(caller *access.Caller, request SendRequest) (destination, error) {
	to, _ := pasted.Destination(request.To)
	switch walletID, reason := strings.ToLower(to), pasted.Unpayable(request.To); {
	case reason != "":
		return destination{}, fault.New(fault.InvalidArgument, "%s", reason)
	case ids.Valid(wallet.IDKind, walletID):
		return e.toOwnWallet(caller, walletID, request)
	case lnurl.Recognize(to):
		return e.toAddress(to, request)
	case bolt11.Recognize(to):
		return toInvoice(to, request)
	default:
		return destination{}, fault.New(fault.InvalidArgument,
			"to is not an invoice, a lightning address, an LNURL, a bitcoin: link with a lightning parameter, or a wallet ID from list_wallets.")
	}
}

func toInvoice(text string, request SendRequest) (destination, error) {
	r, err := requestForInvoice(text, request.AmountSats)
	if err != nil {
		return destination{}, err
	}
	if request.Comment != "" {
		return destination{}, fault.New(fault.InvalidArgument, "An invoice cannot carry a comment. Leave it out.")
	}
	return destination{name: r.Invoice.Text, amount: r.Amount, isInvoice: true, fetch: func(context.Context) (Request, error) { return r, nil }}, nil
}

func (e *Engine) toAddress(text string, request SendRequest) (destination, error) {
	target, err := lnurl.Parse(text)
	if err != nil {
		return destination{}, err
	}
	var amount msat.Amount
	if request.AmountSats != 0 {
		amount, err = wallet.CheckAmount(request.AmountSats)
	}
	return destination{name: target.String(), amount: amount, fetch: func(ctx context.Context) (Request, error) {
		minted, err := e.LNURL.Invoice(ctx, target, amount, request.Comment)
		if err != nil {
			return Request{}, err
		}
		return Request{Invoice: minted.Invoice, Amount: minted.Invoice.Amount, Payee: payeeAt(target, minted)}, nil
	}}, err
}

func payeeAt(target lnurl.Target, minted lnurl.Minted) ledger.Payee {
	return ledger.Payee{Name: target.String(), Domain: target.Domain(), VerifyURL: minted.VerifyURL, SuccessAction: minted.SuccessAction, FixedPrice: minted.FixedPrice}
}

func (e *Engine) toOwnWallet(caller *access.Caller, walletID string, request SendRequest) (destination, error) {
	amount, err := requiredAmount(request)
	return destination{name: walletID, amount: amount, fetch: func(ctx context.Context) (Request, error) {
		to, err := receiverOf(caller, request.WalletID, walletID)
		if err != nil {
			return Request{}, err
		}
		invoice, err := e.Wallets.Mint(ctx, caller.AccountID, to, wallet.InvoiceRequest{Amount: amount, Description: request.Comment})
		return Request{Invoice: invoice, Amount: amount, Payee: ledger.Payee{Name: walletID}}, err
	}}, err
}

// receiverOf returns the wallet that a transfer goes to, if the caller may make it.
func receiverOf(caller *access.Caller, fromID, toID string) (account.Wallet, error) {
	from, err := caller.Wallet(fromID)
	if err != nil {
		return account.Wallet{}, err
	}
	if from.ID == toID {
		return account.Wallet{}, fault.New(fault.InvalidArgument, "to is the wallet that would pay. Name the other one in walletId.")
	}
	return caller.Wallet(toID)
}

func requiredAmount(request SendRequest) (msat.Amount, error) {
	if request.AmountSats == 0 {
		return 0, fault.New(fault.InvalidArgument, "amountSats is required, since a wallet names no amount.")
	}
	return wallet.CheckAmount(request.AmountSats)
}
