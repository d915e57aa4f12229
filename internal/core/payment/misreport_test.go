package payment_test

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestARequestThatARelayDeliversAgainAfterItFailedIsCharged(t *testing.T) {
	for name, first := range map[string]simnet.Faults{
		"no route": {Outcome: simnet.NoRoute, Times: 1},
		"refused":  {ErrorCode: nwc.CodeRateLimited, Times: 1},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				for range 10 {
					var kept simulation.Request
					r.onPay = func(q simulation.Request) error { kept = q; r.reply(q, r.deliver(q)); return nil }
					f.Wallet.SetFaults(first)
					f.Pay(f.Invoice(900))
					time.Sleep(125 * time.Second)
					if kept.Method != "" {
						r.deliver(kept)
					}
					reconcileForMinutes(f, 10)
				}
				wantEveryDebitCharged(t, f)
			})
		})
	}
}

func TestAFirstCopyIsChargedThoughTheWalletsRecordsRunTwoSecondsBehind(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		f.Wallet.SetClockSkew(-2 * time.Second) // Here that moves only the records.
		r.onPay = func(q simulation.Request) error { r.deliver(q); r.reply(q, r.deliver(q)); return nil }
		for range 10 {
			f.Pay(f.Invoice(900))
		}
		reconcileForMinutes(f, 30)
		wantEveryDebitCharged(t, f)
	})
}

// The first copy is in flight for eight minutes, and the second is refused.
func TestARefusalOfASecondCopyDoesNotLetAKeyPayTwice(t *testing.T) {
	for _, kind := range []*simnet.Personality{simnet.LNbits, simnet.Coinos, simnet.Standard} {
		t.Run(kind.Name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, kind)
				r := newScriptedRelay(f)
				limited := simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited}}
				r.onPay = func(q simulation.Request) error {
					r.onPay = nil
					f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: 8 * time.Minute, Times: 1})
					r.deliver(q)
					r.reply(q, limited)
					return nil
				}
				if kind == simnet.Standard {
					f.AnswerLookupsWith(limited)
				}
				f.Send()
				f.Send()
				f.Replies = nil
				reconcileForMinutes(f, 60)
				if f.Wallet.Spent() > 100*msat.Sat {
					t.Errorf("one key of 100 sats cost %d", f.Wallet.Spent().SatsUp())
				}
				wantEveryDebitCharged(t, f)
			})
		})
	}
}

func TestAPreimageThatFollowsARefusalIsCharged(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		f.AnswerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRestricted}})
		r.onPay = func(q simulation.Request) error {
			paid := r.deliver(q)
			paid.Delay = 2 * time.Second
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInsufficientBalance}})
			r.reply(q, paid)
			return nil
		}
		f.Pay(f.Invoice(900))
		reconcileForMinutes(f, 30)
		wantEveryDebitCharged(t, f)
	})
}

func TestAWalletThatCannotListItsPaymentsCannotConfirmARelaysRefusal(t *testing.T) {
	for name, setUp := range map[string]func(*paymenttest.Fixture){
		"Zeus without the list": func(f *paymenttest.Fixture) {
			useWallet(f, simnet.Zeus)
			f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Error: &simnet.Error{Code: nwc.CodeRestricted}}}
		},
		"method not found": func(f *paymenttest.Fixture) {
			f.AnswerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: nwc.CodeNotImplemented, Message: "Method not found"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				setUp(f)
				r := newScriptedRelay(f)
				r.onPay = func(q simulation.Request) error { r.deliver(q); return nwc.ErrRelayRefused }
				for range 10 {
					f.Pay(f.Invoice(900))
				}
				reconcileForMinutes(f, 30)
				wantEveryDebitCharged(t, f)
			})
		})
	}
}

func TestARelayThatHoldsRefusedRequestsGetsNoMoreThanTwiceTheLimit(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		var held []simulation.Request
		r.onPay = func(q simulation.Request) error { held = append(held, q); return nwc.ErrRelayRefused }
		start := time.Now()
		for range 11 {
			f.Pay(f.Invoice(900))
		}
		for _, q := range held {
			r.deliver(q)
		}
		if f.Wallet.Spent() > 2000*msat.Sat {
			t.Errorf("limit 1000: lost %d sats, all delivered within %s", f.Wallet.Spent().SatsUp(), time.Since(start))
		}
	})
}

func TestRetriesThatWereShownAsFailedAndAllSettleAreAllCharged(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, PayRepeats: true})
		for range 6 {
			f.Send().Is(fault.PaymentFailed)
		}
		reconcileForMinutes(f, 2)
		f.Wallet.Resolve("")
		reconcileForMinutes(f, 60)
		wantEveryDebitCharged(t, f)
	})
}

func TestAReplysLowFeeForACostlyHintIsHeldAgainstTheRecords(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onPay = func(q simulation.Request) error {
			reply := r.deliver(q)
			reply.Result = bytes.ReplaceAll(reply.Result, []byte(`"fees_paid":900000`), []byte(`"fees_paid":0`))
			r.reply(q, reply)
			return nil
		}
		for range 20 {
			id := f.Pay(f.Mint(simnet.Order{Amount: msat.Sat, HintFees: []msat.Amount{900 * msat.Sat}})).PaymentID
			_, _ = f.Engine.Status(context.Background(), f.Agent(paymenttest.App), id)
		}
		reconcileForMinutes(f, 30)
		wantEveryDebitCharged(t, f)
	})
}

func TestAKeyNeverRetriesAnotherInvoiceWithItsHash(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 2})
		first := f.Send().Is(fault.PaymentFailed)
		minted, _ := f.Network.Minted(first.PaymentHash)
		other := f.Mint(simnet.Order{Amount: 900 * msat.Sat, Preimage: minted.Preimage, Payee: "another node"})
		f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: other.Text}).Is(fault.PaymentFailed)
		if again := f.Send(); again.AmountSats != 100 {
			t.Errorf("a send of 100 sats to shop@example.com is %s: %d sats to %s", again.Status, again.AmountSats, again.Payee)
		}
	})
}

func TestAKeyKeepsItsAddressAfterItsInvoiceWasTriedBare(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 2})
		first := f.Send().Is(fault.PaymentFailed)
		minted, _ := f.Network.Minted(first.PaymentHash)
		f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: minted.Invoice}).Is(fault.PaymentFailed)
		time.Sleep(11 * time.Minute)
		f.Send().Is(ledger.Succeeded)
		_, _ = f.Engine.Send(context.Background(), f.Agent(paymenttest.App),
			payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "new", Yes: true})
		if spent := f.Wallet.Spent().SatsUp(); spent > 100 {
			t.Errorf("the same send, at once under a new key: the wallet paid %d sats", spent)
		}
	})
}

func TestAKeyWorksAgainAfterManyTrueRefusalsByARelay(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Intercept = func(simulation.Request) error { return nwc.ErrRelayRefused }
		for range 20 {
			f.Send().Is(fault.WalletUnavailable)
		}
		f.Intercept = nil
		reconcileForMinutes(f, 30)
		f.Send().Is(ledger.Succeeded)
	})
}

func TestAnAppThatWasToldAlreadyInFlightGetsNeitherChargeNorPreimage(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		first := f.PayAndDeclareFailed(invoice)
		second := f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text}).PaymentID // The wallet says: already in flight.
		f.Wallet.Resolve("")
		reconcileForMinutes(f, 30)
		if got := f.Answer(f.Engine.Status(context.Background(), f.Agent(paymenttest.OtherApp), second)); got.Preimage != nil {
			t.Errorf("the app that paid is %s and charged %d; the other has the preimage and is charged %d",
				f.Stored(first).Status, spentBy(f, paymenttest.App), spentBy(f, paymenttest.OtherApp))
		}
	})
}

func TestOnlyAThousandNewKeysADayAreStoredForAPaidInvoice(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice, commits := f.Invoice(1), 0
		f.Pay(invoice).Is(ledger.Succeeded)
		f.Store.Decide = func([]store.Write) storetest.Fault { commits++; return storetest.NoFault }
		for i := range 1100 {
			_, _ = f.Engine.Send(context.Background(), f.Agent(paymenttest.App), payment.SendRequest{To: invoice.Text, IdempotencyKey: fmt.Sprint(i), Yes: true})
		}
		if commits > 1000 {
			t.Errorf("%d orders stored at no cost", commits)
		}
	})
}

func TestAWatchGoesOnUntilTheWalletAnswers(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onPay = func(q simulation.Request) error {
			r.deliver(q)
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited}})
			return nil
		}
		f.AnswerLookupsWith(simnet.Reply{Silent: true})
		f.Pay(f.Invoice(900))
		for range 10 {
			f.ReconcileAfter(time.Hour)
		}
		f.Replies = nil
		f.ReconcileAfter(10 * time.Hour)
		wantEveryDebitCharged(t, f)
	})
}

func TestARequestThatIsPaidAfterAllOnTopOfTheOwnersOwnPaymentIsCharged(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		payFromOwnApp(f, invoice)
		time.Sleep(time.Minute)
		f.Pay(invoice).Is(ledger.Succeeded)
		f.WantSpent(0)

		f.Wallet.SetFaults(simnet.Faults{PayRepeats: true})
		payFromOwnApp(f, invoice) // As a late copy of the request would.
		reconcileForMinutes(f, 5)
		f.WantSpent(100)
	})
}

func TestEachLatePreimageIsChargedWhenTheWalletShowsNoRecords(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		f.Wallet.SetFaults(simnet.Faults{PayRepeats: true})
		f.AnswerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRestricted}})
		r.onPay = func(q simulation.Request) error {
			paid := r.deliver(q)
			paid.Delay = 40 * time.Second
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited}})
			r.reply(q, paid)
			return nil
		}
		invoice := f.Invoice(900)
		for range 10 {
			f.Pay(invoice)
		}
		reconcileForMinutes(f, 60)
		wantEveryDebitCharged(t, f)
	})
}

func TestALatePreimageIsNotChargedAgainAfterARetryTookItsRecord(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
		invoice := f.Invoice(400)
		f.Pay(invoice).Is(fault.WalletUnavailable)
		r.onPay = func(q simulation.Request) error {
			paid := r.deliver(held)
			paid.Delay = 5 * time.Second
			r.reply(held, paid)
			r.reply(q, r.deliver(q))
			return nil
		}
		f.Pay(invoice).Is(ledger.Succeeded)
		reconcileForMinutes(f, 30)
		if lost, charged := f.Wallet.Spent().SatsUp(), spentBy(f, paymenttest.App); lost != 400 || charged != lost {
			t.Errorf("the wallet lost %d sats, and %d are charged", lost, charged)
		}
	})
}
