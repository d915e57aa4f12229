package payment

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	maxIdempotencyKeyBytes = 200
	// keyKind is the kind of order that an idempotency key is.
	keyKind = "key"
)

// SendRequest asks for money to be sent to anything that can be paid.
type SendRequest struct {
	Options
	// To is an invoice, a lightning address, an LNURL, a bitcoin: URI with a
	// lightning parameter, or the ID of another of the caller's wallets.
	To             string
	IdempotencyKey string
	AmountSats     int64
	// Fiat takes the place of AmountSats.
	Fiat    price.Asked
	Comment string
	// Yes must be set to pay.
	Yes bool
}

// Send pays a destination, once for each idempotency key of an app. Its results are those of Pay.
func (e *Engine) Send(ctx context.Context, caller *access.Caller, request SendRequest) (Receipt, error) {
	key := strings.TrimSpace(request.IdempotencyKey)
	if key == "" || len(key) > maxIdempotencyKeyBytes {
		return Receipt{}, fault.New(fault.InvalidArgument,
			"idempotencyKey must be 1 to %d characters: new for each payment, and the same when you repeat one.", maxIdempotencyKeyBytes)
	}
	comment, err := wallet.CheckText("comment", request.Comment)
	if err != nil {
		return Receipt{}, err
	}
	request.Comment = comment
	to, err := e.destinationAsOrdered(caller, request)
	if err != nil {
		return Receipt{}, err
	}
	receipt, err := e.send(ctx, caller, key, to, request)
	if errors.Is(err, errSatsFixed) {
		return e.send(ctx, caller, key, to, request)
	}
	return receipt, err
}

// send takes a checked request.
func (e *Engine) send(ctx context.Context, caller *access.Caller, key string, to destination, request SendRequest) (Receipt, error) {
	comment, order := request.Comment, NewOrder(caller, keyKind, key)
	order.Arguments, order.inFiat = ledger.Digest(to.name, to.amountAsOrdered(), comment, request.WalletID), to.ordered.Known()
	sends := sendsTo(caller, to, comment)
	standing, err := e.Find(ctx, caller, order, sends)
	if err != nil {
		return Receipt{}, err
	}
	if standing.Answer != nil {
		return e.Repeat(ctx, caller, standing.Answer)
	}

	if order.inFiat {
		to.amount = order.fixedAmount()
		to.fetch = func(ctx context.Context) (Request, error) {
			return e.fetchInSats(ctx, caller, request, to.ordered, order)
		}
	}

	options := request.Options
	options.DryRun = request.DryRun || !request.Yes
	defer e.Reach(ctx, caller, options)()

	// A dry run needs an invoice too, since the fee reserve and the rules on payees depend on it.
	paying, err := e.invoiceFor(ctx, caller, to, comment, standing, sends)
	if fault.Is(err, fault.PriceUnavailable) {
		return Receipt{}, cmp.Or(e.checkWithoutPrice(ctx, caller, to, request, order), nothingSent(err))
	} else if err != nil {
		return Receipt{}, nothingSent(err)
	}
	paying.Options, paying.Order, paying.Comment, paying.Ordered = options, order, comment, to.ordered
	paying.PriceByPayee = to.amount == 0 && !to.ordered.Known()
	receipt, err := e.Pay(ctx, caller, paying)
	if receipt.Status == DryRun && !request.DryRun {
		return receipt, fault.New(fault.ConfirmationRequired,
			"Nothing was sent. If this estimate of %d sats is what the user wants, repeat the call with yes: true.", receipt.AmountSats)
	}
	return receipt, err
}

func sendsTo(caller *access.Caller, to destination, comment string) ledger.SendIndex {
	return ledger.SendIndexOf(&ledger.Payment{AccountID: caller.AccountID, Payee: ledger.Payee{Name: to.name}, Amount: to.amount, Ordered: to.ordered, Comment: comment})
}

// invoiceFor fetches an invoice, unless the same send has failed in a way that
// may yet be corrected: under this key, or just now under another. Then it is
// safer to try that invoice again.
func (e *Engine) invoiceFor(ctx context.Context, caller *access.Caller, to destination, comment string, standing Standing, sends ledger.SendIndex) (Request, error) {
	if to.isInvoice {
		return to.fetch(ctx)
	}
	related := slices.DeleteFunc(sends.Related(e.now()), func(r ledger.Related) bool { return !isCallersApp(caller, r.AppID) })
	if i := slices.IndexFunc(related, func(r ledger.Related) bool { return r.Bearing == ledger.RecentSuccess }); i >= 0 {
		related = related[:i] // The success may have paid an invoice that failed before it.
	}
	underOtherKeys, err := e.loadFailures(ctx, caller.AccountID, related)
	if err != nil {
		return Request{}, err
	}
	underOtherKeys = slices.DeleteFunc(underOtherKeys, func(p *ledger.Payment) bool { return to.amount != 0 && p.Amount != to.amount })
	standing.Failed = append(underOtherKeys, standing.Failed...)
	failed, invoice := standing.InvoiceToRetry(e.now())
	if invoice != nil {
		payee := failed.Payee
		payee.Remembered = false
		return Request{Invoice: invoice, Amount: failed.Amount, Payee: payee}, nil
	}
	fetched, err := to.fetch(ctx)
	if err != nil || fetched.Amount == to.amount || to.ordered.Known() {
		return fetched, err
	}
	// The payee named the price, so only now can a send that gave it as its amount be found.
	to.amount, to.fetch = fetched.Amount, func(context.Context) (Request, error) { return fetched, nil }
	sends = sendsTo(caller, to, comment)
	if err := store.Load(ctx, e.Store, sends); err != nil {
		return Request{}, err
	}
	return e.invoiceFor(ctx, caller, to, comment, standing, sends)
}
