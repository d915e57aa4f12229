package payment_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestARetryThatWaitedForItsTwinReusesItsInvoice(t *testing.T) {
	for _, overlap := range []bool{false, true} {
		t.Run(fmt.Sprint("overlap ", overlap), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1, Delay: 10 * time.Second})
				var first sync.WaitGroup
				first.Go(func() { sendAs(f, paymenttest.App, "shop@example.com", 400, "a") })
				if time.Sleep(5 * time.Second); !overlap {
					first.Wait()
				}
				sendAs(f, paymenttest.App, "shop@example.com", 400, "b")
				first.Wait()
				f.Wallet.Resolve("")
				wantBillPaidAtMostOnce(t, f, 400)
			})
		})
	}
}

func TestOneKeyTwiceAtOnceReusesItsInvoice(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		raced := false
		f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
			if !raced {
				raced = true
				f.Send().Is(fault.PaymentFailed)
			}
			return f.Mint(simnet.Order{Amount: amount})
		}}
		f.Send()
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}
