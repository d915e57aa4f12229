package payment

import (
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

// verdict is what some evidence shows of a payment.
type verdict struct {
	status Status
	proof  proof
	code   fault.Code
	// reason is a sentence without its full stop.
	reason  string
	byOwner bool
}

func succeeded(p proof) verdict { return verdict{status: Succeeded, proof: p} }

func failed(code fault.Code, reason string) verdict {
	return verdict{status: Failed, code: code, reason: reason}
}

func neverSent(why string) verdict {
	return failed(fault.WalletUnavailable, why+", so it never reached the wallet")
}

func unknown(reason string) verdict { return verdict{status: Unknown, reason: reason} }

// refusals are the replies that wallets give before they try to pay. Any other
// error, PAYMENT_FAILED included, is also given for payments still in flight.
var refusals = map[string]fault.Code{
	nwc.CodeInsufficientBalance: fault.InsufficientFunds,
	nwc.CodeQuotaExceeded:       fault.PaymentFailed,
	nwc.CodeRateLimited:         fault.PaymentFailed,
	nwc.CodeRestricted:          fault.WalletCannotSend,
	nwc.CodeUnauthorized:        fault.WalletCannotSend,
	nwc.CodeNotImplemented:      fault.WalletCannotSend,
}

func replyVerdict(p *payment, reply nwc.Reply) verdict {
	if preimage, fee := reply.Paid(); bolt11.ProvesPayment(preimage, p.Hash) {
		return succeeded(proof{Preimage: preimage, Fee: fee})
	}
	if reply.Error == nil {
		return unknown("The wallet replied without proof of payment")
	}
	// Redacted before it is cut, so that no piece of a secret is stored.
	said := fmt.Sprintf("The wallet said %.200q", redact.Text(reply.Error.Error()))
	if code, refused := refusals[reply.Error.Code]; refused {
		return failed(code, said)
	}
	return unknown(said)
}

// findings are a wallet's outgoing records of one payment hash.
type findings []nwc.Transaction

// verdict needs proof for success. For failure it needs a failed record of this
// very attempt, and no record that could still be in flight.
func (f findings) verdict(p *payment) verdict {
	hasFailed, mayBeInFlight := false, false
	for _, tx := range f {
		proven := bolt11.ProvesPayment(tx.Preimage, p.Hash)
		switch {
		case proven && tx.State != nwc.Failed:
			return succeeded(proof{Preimage: tx.Preimage, Fee: tx.Fee})
		case tx.State == nwc.Settled:
			return succeeded(proof{Fee: tx.Fee})
		case proven || tx.State != nwc.Failed:
			mayBeInFlight = true
		case !tx.CreatedAt.Before(p.StartedAt.Truncate(time.Second)) && tx.CreatedAt.After(p.OldRecordAt):
			hasFailed = true
		}
	}
	if hasFailed && !mayBeInFlight {
		return failed(fault.PaymentFailed, "The wallet's records show that it failed")
	}
	return unknown("The wallet's records do not show how it ended")
}

func (f findings) newest() (at time.Time) {
	for _, tx := range f {
		if tx.CreatedAt.After(at) {
			at = tx.CreatedAt.UTC()
		}
	}
	return at
}
