package payment_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func TestEveryFailureOfAKeyIsAskedAboutWhateverTheListShows(t *testing.T) {
	for _, name := range []string{"whole list", "no list", "busy"} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				invoicesLasting(f, time.Minute)
				if name == "no list" {
					f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Error: &simnet.Error{Code: nwc.CodeRestricted}}}
				}
				var byHand int64
				for i := range 5 {
					f.Wallet.SetFaults(noRouteOnce)
					if i == 1 {
						f.Wallet.SetFaults(falseFailure)
					}
					f.Send().Is(fault.PaymentFailed)
					f.ReconcileAfter(30 * time.Second)
					if name == "busy" && i == 1 {
						byHand = payOthersByHand(f, 60)
					}
					f.ReconcileAfter(31 * time.Second)
				}
				f.Wallet.Resolve("")
				last := f.Send()
				if spent := f.Wallet.Spent().SatsUp() - byHand; spent > 100 || last.Err != nil {
					t.Errorf("one key of 100 sats cost %d (%s)", spent, last.Outcome())
				}
			})
		})
	}
}

func TestAListedRecordWithNoStateStopsARetryAfterFiveRefusals(t *testing.T) {
	for _, kind := range []*simnet.Personality{simnet.Standard, simnet.Coinos, simnet.LNbits} {
		t.Run(kind.Name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, kind)
				r := newScriptedRelay(f)
				var sent []simulation.Request
				r.onPay = func(q simulation.Request) error { sent = append(sent, q); r.reply(q, r.deliver(q)); return nil }
				bill := func() simnet.Invoice { return f.Mint(simnet.Order{Amount: 100 * msat.Sat, Description: "bill 7"}) }
				for range 5 {
					f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeQuotaExceeded, Times: 1})
					f.Pay(bill()).Is(fault.PaymentFailed)
					time.Sleep(10 * time.Second)
				}
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				r.deliver(sent[1])
				f.Pay(bill())
				f.Wallet.Resolve("")
				if spent := f.Wallet.Spent().SatsUp(); spent > 100 {
					t.Errorf("one bill of 100 sats cost %d", spent)
				}
			})
		})
	}
}

func TestARefusedKeyCanBeRetriedThoughTheSearchFallsShort(t *testing.T) {
	for _, name := range []string{"busy", "list broken", "pageless"} {
		for _, wait := range []time.Duration{time.Minute, 8 * time.Hour} {
			t.Run(name+" "+wait.String(), func(t *testing.T) {
				paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
					switch name {
					case "busy":
						for range 100 {
							payOthersByHand(f, 1)
							time.Sleep(3 * time.Second)
						}
					case "pageless":
						newScriptedRelay(f).ignorePaging()
						payOthersByHand(f, nwc.MaxPage)
					default:
						f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Error: &simnet.Error{Code: nwc.CodeInternal}}}
					}
					f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeInsufficientBalance, Times: 1})
					f.Send().Is(fault.InsufficientFunds)
					f.ReconcileAfter(wait)
					f.Send().Is(ledger.Succeeded)
				})
			})
		}
	}
}

func TestAKeyFindsItsCorrectedAttemptAfterNineMoreInvoices(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoicesLasting(f, time.Minute)
		f.Wallet.SetFaults(falseFailure)
		first := f.Send().Is(fault.PaymentFailed).PaymentID
		for range 9 {
			time.Sleep(11 * time.Minute)
			f.Wallet.SetFaults(noRouteOnce)
			f.Send().Is(fault.PaymentFailed)
		}
		f.Wallet.Resolve("")
		f.ReconcileAfter(3 * time.Hour)
		f.Stored(first).Is(ledger.Succeeded)
		time.Sleep(time.Hour)
		f.Send()
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestARefusalInABusyWalletCanBeRetried(t *testing.T) {
	for _, wait := range []time.Duration{time.Minute, 2 * time.Hour} {
		t.Run(wait.String(), func(t *testing.T) {
			paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
				for range 120 {
					payOthersByHand(f, 1)
					time.Sleep(4 * time.Second)
				}
				f.Wallet.SetFaults(simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE", Times: 1})
				f.Stored(f.Send().PaymentID).Is(ledger.Failed)
				f.ReconcileAfter(wait)
				f.Send().Is(ledger.Succeeded)
			})
		})
	}
}

func TestAFalseFailureIsFoundAnywhereInARunOfTrueOnes(t *testing.T) {
	for _, position := range []int{0, 1, 7, 11} {
		paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
			bill := func() simnet.Invoice { return f.Mint(simnet.Order{Amount: 100 * msat.Sat, Description: "Rent"}) }
			for i := range 12 {
				if f.Wallet.SetFaults(noRouteOnce); i == position {
					f.Wallet.SetFaults(falseFailure)
				}
				f.Pay(bill()).Is(fault.PaymentFailed)
				time.Sleep(10 * time.Second)
			}
			f.Wallet.Resolve("")
			f.Pay(bill()).Is(fault.PossibleDuplicate)
		})
	}
}

func TestRetriesOfOneBareInvoiceDoNotHideAnothersFailure(t *testing.T) {
	for _, tries := range []int{3, 4} {
		t.Run(fmt.Sprint(tries), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				bill := func() simnet.Invoice {
					return f.Mint(simnet.Order{Amount: 100 * msat.Sat, Payee: "shop", NoDescription: true})
				}
				f.Wallet.SetFaults(falseFailure)
				f.Pay(bill()).Is(fault.PaymentFailed)
				second := bill()
				for range tries {
					time.Sleep(5 * time.Second)
					f.Wallet.SetFaults(noRouteOnce)
					f.Pay(second).Is(fault.PaymentFailed)
				}
				f.Wallet.Resolve("")
				f.Pay(bill())
				wantBillPaidAtMostOnce(t, f, 100)
			})
		})
	}
}

func TestADebitThatALookupShowsStopsARetryWhateverTheListOmits(t *testing.T) {
	for _, quirk := range []string{"none", "no hash", "short pages", "dated behind", "settled only"} {
		for _, failures := range []int{4, 5} {
			t.Run(fmt.Sprint(quirk, " ", failures), func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					invoicesLasting(f, time.Minute)
					r := newScriptedRelay(f)
					var sent []simulation.Request
					r.onPay = func(q simulation.Request) error { sent = append(sent, q); r.reply(q, r.deliver(q)); return nil }
					r.onRead = func(q simulation.Request) simnet.Reply {
						if q.Method != nwc.MethodListTransactions {
							return r.deliver(q)
						}
						var params map[string]any
						f.OK(json.Unmarshal(q.Params, &params))
						switch quirk {
						case "short pages":
							params["limit"] = 10
						case "settled only":
							delete(params, "unpaid")
						}
						q.Params, _ = json.Marshal(params)
						reply := r.deliver(q)
						switch quirk {
						case "no hash":
							reply.Result = regexp.MustCompile(`"payment_hash":"\w+"`).ReplaceAll(reply.Result, []byte(`"payment_hash":""`))
						case "dated behind":
							reply.Result = regexp.MustCompile(`"created_at":\d+`).ReplaceAllFunc(reply.Result, func(b []byte) []byte {
								at, _ := strconv.Atoi(string(b[13:]))
								return fmt.Append(nil, `"created_at":`, at-300)
							})
						}
						return reply
					}
					for i := range failures {
						f.Wallet.SetFaults(noRouteOnce)
						if i == failures-1 && quirk != "settled only" {
							f.Wallet.SetFaults(falseFailure)
						} else if i == failures-1 {
							f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeQuotaExceeded, Times: 1})
						}
						f.Send().Is(fault.PaymentFailed)
						if i < failures-1 {
							time.Sleep(61 * time.Second)
						}
					}
					if quirk == "settled only" {
						f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
						r.deliver(sent[len(sent)-1])
					} else {
						f.Wallet.Resolve("")
					}
					time.Sleep(61 * time.Second)
					byHand := payOthersByHand(f, map[string]int{"short pages": 10, "dated behind": 20}[quirk])
					last := f.Send()
					f.Wallet.Resolve("")
					if spent := f.Wallet.Spent().SatsUp() - byHand; spent > 100 {
						t.Errorf("one key of 100 sats cost %d (%s)", spent, last.Outcome())
					}
				})
			})
		}
	}
}

func TestARunOfFailuresCostsFewRequestsInEveryWallet(t *testing.T) {
	for _, kind := range []*simnet.Personality{simnet.Standard, simnet.AlbyHub, simnet.Zeus} {
		t.Run(kind.Name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, kind)
				reads := func() int {
					return f.Wallet.Requests(nwc.MethodLookupInvoice) + f.Wallet.Requests(nwc.MethodListTransactions)
				}
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
				var before int
				for range 30 {
					before = reads()
					f.Pay(f.Mint(simnet.Order{Amount: 100 * msat.Sat, Description: "API call", Expiry: time.Minute})).Is(fault.PaymentFailed)
					time.Sleep(10 * time.Second)
				}
				if last := reads() - before; last > 30 {
					t.Errorf("%d reads in the last call, %d in all", last, reads())
				}
			})
		})
	}
}

func TestAListedRecordThatSaysSettledIsLookedUp(t *testing.T) {
	for _, failures := range []int{4, 5} {
		t.Run(fmt.Sprint(failures), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				invoicesLasting(f, time.Minute)
				r := newScriptedRelay(f)
				r.onPay = func(q simulation.Request) error { r.reply(q, r.deliver(q)); return nil }
				r.onRead = func(q simulation.Request) simnet.Reply {
					reply := r.deliver(q)
					if q.Method == nwc.MethodListTransactions {
						reply.Result = regexp.MustCompile(`"preimage":"\w+"`).ReplaceAll(reply.Result, []byte(`"preimage":""`))
						reply.Result = regexp.MustCompile(`"settled_at":\d+`).ReplaceAll(reply.Result, []byte(`"settled_at":null`))
					}
					return reply
				}
				for i := range failures {
					f.Wallet.SetFaults(noRouteOnce)
					if i == failures-1 {
						f.Wallet.SetFaults(falseFailure)
					}
					f.Send().Is(fault.PaymentFailed)
					time.Sleep(61 * time.Second)
				}
				f.Wallet.Resolve("")
				f.Send()
				wantBillPaidAtMostOnce(t, f, 100)
			})
		})
	}
}
