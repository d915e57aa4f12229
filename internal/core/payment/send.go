package payment

import (
	"context"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const maxIdempotencyKeyBytes = 200

// SendRequest asks for money to be sent to anything that can be paid.
type SendRequest struct {
	// To is an invoice, a lightning address, an LNURL, a bitcoin: URI with a
	// lightning parameter, or the ID of another of the caller's wallets.
	To             string
	IdempotencyKey string
	AmountSats     int64
	Comment        string
	WalletID       string
	DryRun         bool
	// Yes must be set to pay.
	Yes bool
}

// Send pays a destination, once for each idempotency key of a connection.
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
	to, err := e.destination(caller, request)
	if err != nil {
		return Receipt{}, err
	}

	t := ticketAt(caller, "key", key)
	t.arguments = digest(to.name, int64(to.amount), comment, request.WalletID)
	earlier, err := e.holderOf(ctx, caller, t)
	if err != nil {
		return Receipt{}, err
	}
	if earlier != nil {
		return e.repeat(ctx, caller, earlier)
	}

	// A dry run fetches an invoice too, since the fee reserve and the rules on
	// payees depend on it.
	o, err := to.order(ctx)
	if err != nil {
		return Receipt{}, nothingSent(err)
	}
	o.ticket, o.walletID, o.dryRun = t, request.WalletID, request.DryRun || !request.Yes
	receipt, err := e.spend(ctx, caller, o)
	if receipt.Status == DryRun && !request.DryRun {
		return receipt, fault.New(fault.ConfirmationRequired,
			"Nothing was sent. If this estimate is what the user wants, repeat the call with yes: true.")
	}
	return receipt, err
}
