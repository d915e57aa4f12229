package payment

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
)

// Whether the process that hears a reply is the one that dated the payment's start.
const (
	sameClock  = true
	otherClock = false
)

// errorReplyOf dates the request by the wallet's clock, from the time on its
// reply. That bounds the request's own record tightly only if the wallet also
// says that it did not try, since its records may have a clock of their own.
func errorReplyOf(p *ledger.Payment, reply wallet.Reply, now time.Time, clockIsSame bool) *ledger.ErrorReply {
	if reply.Error == "" {
		return nil
	}
	sentAt := reply.At.Add(-now.Sub(p.StartedAt)).Truncate(time.Second).UTC()
	margin := wideClockMargin
	if declined := reply.AlreadyPaid || reply.Refusal != ""; declined && clockIsSame {
		margin = narrowClockMargin
	}
	return &ledger.ErrorReply{NoRecordBefore: sentAt.Add(-margin), AlreadyPaid: reply.AlreadyPaid || reply.InFlight, Settled: reply.AlreadyPaid && !reply.InFlight}
}
