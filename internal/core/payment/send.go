package payment

import (
	"cmp"
	"context"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const maxIdempotencyKeyBytes = 200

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
	return RestartIfChanged(func() (Receipt, error) { return e.send(ctx, caller, key, to, request) })
}

// send takes a checked request.
func (e *Engine) send(ctx context.Context, caller *access.Caller, key string, to destination, request SendRequest) (Receipt, error) {
	comment, order := request.Comment, NewOrder(caller, "key", key)
	order.Arguments, order.inFiat = ledger.Digest(to.name, to.amountAsOrdered(), comment, request.WalletID), to.ordered.Known()
	order.oneInvoice, order.repeats = to.isInvoice, cleanID(request.RepeatOf) != ""
	order.sends = []ledger.SendIndex{sendsTo(caller, to, comment)}
	standing, err := e.Find(ctx, caller, order, order.sends[0])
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
	paying, err := e.invoiceFor(ctx, caller, to, comment, order)
	if fault.Is(err, fault.PriceUnavailable) {
		return Receipt{}, cmp.Or(e.checkWithoutPrice(ctx, caller, to, request, order), nothingSent(err))
	} else if err != nil {
		return Receipt{}, nothingSent(err)
	}
	paying.Options, paying.Order, paying.Comment, paying.Ordered = options, order, comment, to.ordered
	receipt, err := e.Pay(ctx, caller, paying)
	if receipt.Status == DryRun && !request.DryRun {
		return receipt, fault.New(fault.ConfirmationRequired,
			"Nothing was sent. If this estimate of %d sats is what the user wants, repeat the call with yes: true.", receipt.AmountSats)
	}
	return receipt, err
}
