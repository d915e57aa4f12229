package payment_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

// oneRecordZeus follows Zeus 13.1 and 13.2: one record of an invoice, written when a try ends or after 120 s in flight.
// It is dated at the time of asking until it has the node's payment, and by that payment from then on.
type oneRecordZeus struct {
	*scriptedRelay
	lookups bool
	// lag is how long a request takes to reach the node. killed writes and answers nothing for the next one.
	lag    time.Duration
	killed bool
	// silent answers no lookup and no list.
	silent atomic.Bool
	// These are by payment hash. failed and frozen hold records.
	hasPay, failed, frozen sync.Map
}

// freeze makes the first try's record "failed" for good, with the node's date.
func (z *oneRecordZeus) freeze() {
	tx := z.node()[0]
	tx["state"] = "failed"
	z.frozen.Store(tx["payment_hash"], tx)
}

func (z *oneRecordZeus) node() (newest []map[string]any) {
	var raw struct{ Transactions []map[string]any }
	z.f.OK(json.Unmarshal(z.f.Wallet.Handle(nwc.MethodListTransactions, []byte(`{"type":"outgoing","unpaid":true,"limit":20}`)).Result, &raw))
	seen := map[any]bool{}
	for _, tx := range raw.Transactions {
		if !seen[tx["payment_hash"]] {
			seen[tx["payment_hash"]], newest = true, append(newest, tx)
		}
	}
	return newest
}

func newOneRecordZeus(f *paymenttest.Fixture, lookups bool) *oneRecordZeus {
	useWallet(f, simnet.Zeus)
	z := &oneRecordZeus{scriptedRelay: newScriptedRelay(f), lookups: lookups}
	z.onPay = func(q simulation.Request) error {
		killed, lag := z.killed, z.lag
		z.killed = false
		f.Background.Go(func() {
			time.Sleep(lag)
			reply := z.deliver(q)
			tx := z.node()[0]
			switch {
			case killed:
				return
			case tx["state"] == "failed":
				z.failed.Store(tx["payment_hash"], tx)
			case tx["state"] == "pending":
				time.Sleep(120 * time.Second)
				fallthrough
			default:
				z.hasPay.Store(tx["payment_hash"], true)
			}
			z.relay.Reply(q.EventID, reply)
		})
		return nil
	}
	read := func(q simulation.Request) simnet.Reply {
		records := []map[string]any{}
		for _, tx := range z.node() {
			if _, ok := z.hasPay.Load(tx["payment_hash"]); ok {
				records = append(records, tx)
			} else if failed, ok := z.failed.Load(tx["payment_hash"]); ok {
				old := maps.Clone(failed.(map[string]any))
				old["created_at"] = time.Now().Unix()
				records = append(records, old)
			}
		}
		var p struct {
			Offset int
			Hash   string `json:"payment_hash"`
		}
		f.OK(json.Unmarshal(q.Params, &p))
		switch q.Method {
		case nwc.MethodListTransactions:
			result, _ := json.Marshal(map[string]any{"transactions": records[min(p.Offset, len(records)):]})
			return simnet.Reply{Result: result}
		case nwc.MethodLookupInvoice:
			for _, tx := range records {
				if z.lookups && tx["payment_hash"] == p.Hash {
					result, _ := json.Marshal(tx)
					return simnet.Reply{Result: result}
				}
			}
		}
		return z.deliver(q)
	}
	z.onRead = func(q simulation.Request) simnet.Reply {
		if z.silent.Load() && (q.Method == nwc.MethodLookupInvoice || q.Method == nwc.MethodListTransactions) {
			return simnet.Reply{Silent: true}
		}
		return editRecords(read(q), func(m map[string]any) {
			if frozen, ok := z.frozen.Load(m["payment_hash"]); ok {
				maps.Copy(m, frozen.(map[string]any))
			}
		})
	}
	return z
}

func TestAZeusRetryThatGoesPendingEndsAsItsRecordDoes(t *testing.T) {
	for _, lookups := range []bool{false, true} {
		for _, c := range []struct {
			name        string
			retry, poll bool
			lag         time.Duration
			outcome     simnet.Outcome
			want        string
		}{
			{"first try", false, true, 2 * time.Second, simnet.InFlightThenFailed, "FAILED"},
			{"retry unasked", true, false, 2 * time.Second, simnet.InFlightThenFailed, "FAILED"},
			{"retry asked", true, true, 2 * time.Second, simnet.InFlightThenFailed, "FAILED"},
			{"retry in the second of the recheck", true, false, 300 * time.Millisecond, simnet.InFlightThenFailed, "FAILED"},
			{"retry paid", true, true, 2 * time.Second, simnet.InFlightThenPaid, "SUCCEEDED"},
		} {
			t.Run(fmt.Sprint(c.name, " ", lookups), func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					z := newOneRecordZeus(f, lookups)
					minted := invoicesLasting(f, time.Hour)
					if c.retry {
						f.Wallet.SetFaults(noRouteOnce)
						f.Send().Is(fault.PaymentFailed)
						time.Sleep(time.Minute)
					}
					z.lag = c.lag
					f.Wallet.SetFaults(simnet.Faults{Outcome: c.outcome, Times: 1})
					id := f.Send().PaymentID
					if c.poll {
						f.ReconcileAfter(time.Minute)
						f.Stored(id).Is(ledger.Unknown)
					}
					time.Sleep(3 * time.Minute)
					statusOf(t, f, id).Is(ledger.Unknown)
					f.Wallet.Resolve((*minted)[0].PaymentHash)
					f.ReconcileAfter(time.Hour)
					got := statusOf(t, f, id)
					if string(got.Status) != c.want {
						t.Errorf("got %s, want %s", got.Outcome(), c.want)
					}
				})
			})
		}
	}
}

func TestAZeusThatIsKilledDuringATryIsNotTakenToHaveFailed(t *testing.T) {
	for _, retry := range []bool{false, true} {
		t.Run(fmt.Sprint("retry ", retry), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				z := newOneRecordZeus(f, true)
				invoicesLasting(f, 10*time.Minute)
				if retry {
					f.Wallet.SetFaults(noRouteOnce)
					f.Send().Is(fault.PaymentFailed)
					time.Sleep(time.Minute)
				}
				z.killed = true
				id := f.Send().PaymentID
				once := f.Wallet.Spent().SatsUp()
				reconcileForMinutes(f, 15)
				statusOf(t, f, id).Is(ledger.Unknown)
				f.Send()
				if lost := f.Wallet.Spent().SatsUp(); lost > once {
					t.Errorf("one key: lost %d, charged %d", lost, spentBy(f, paymenttest.App))
				}
			})
		})
	}
}

// verifyingPayee answers LUD-21 from the paying wallet's books.
type verifyingPayee struct {
	payment.LNURL
	f *paymenttest.Fixture
}

func (p verifyingPayee) Invoice(ctx context.Context, to lnurl.Target, amount msat.Amount, comment string) (lnurl.Minted, error) {
	m, err := p.LNURL.Invoice(ctx, to, amount, comment)
	m.VerifyURL = m.Invoice.PaymentHash
	return m, err
}

func (p verifyingPayee) Verify(_ context.Context, hash string) (lnurl.Verification, error) {
	for _, tx := range p.f.Wallet.History() {
		if tx.PaymentHash == hash && tx.State == simnet.Settled {
			return lnurl.Verification{Settled: true, Preimage: tx.Preimage}, nil
		}
	}
	return lnurl.Verification{}, nil
}

func TestAnOldFailureDoesNotUndoARetryThatIsKnownPaid(t *testing.T) {
	for _, retry := range []bool{false, true} {
		for _, who := range []string{"payee", "payee while offline", "owner"} {
			t.Run(fmt.Sprint(who, " retry ", retry), func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					z := newOneRecordZeus(f, true)
					invoicesLasting(f, 10*time.Minute)
					if who != "owner" {
						f.Engine.LNURL = verifyingPayee{f.Engine.LNURL, f}
					}
					if retry {
						f.Wallet.SetFaults(noRouteOnce)
						f.Send().Is(fault.PaymentFailed)
						time.Sleep(time.Minute)
					}
					z.killed = true
					id := f.Send().PaymentID
					if who == "payee while offline" {
						read := z.onRead
						z.onRead = func(simulation.Request) simnet.Reply { return simnet.Reply{Silent: true} }
						reconcileForMinutes(f, 2)
						z.onRead = read
					}
					if who == "owner" {
						_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, true)
						f.OK(err)
					}
					statusOf(t, f, id)
					reconcileForMinutes(f, 15)
					f.Send()
					reconcileForMinutes(f, 60)
					wantKeyPaidOnce(t, f, 0)
					f.Stored(id).Is(ledger.Succeeded)
				})
			})
		}
	}
}

func TestAZeusRetryFailsWithEitherWayToCheck(t *testing.T) {
	for _, mode := range []string{"control", "no list", "no lookup", "same second, pending unseen", "third try"} {
		t.Run(mode, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				z := newOneRecordZeus(f, true)
				read := z.onRead
				z.onRead = func(q simulation.Request) simnet.Reply {
					if mode == "no list" && q.Method == nwc.MethodListTransactions || mode == "no lookup" && q.Method == nwc.MethodLookupInvoice {
						return simnet.Reply{Error: &simnet.Error{Code: "NOT_IMPLEMENTED"}}
					}
					return read(q)
				}
				minted := invoicesLasting(f, 24*time.Hour)
				f.Wallet.SetFaults(noRouteOnce)
				f.Send().Is(fault.PaymentFailed)
				time.Sleep(time.Minute)
				for n := 0; n == 0 || n == 1 && mode == "third try"; n++ {
					z.lag = 2 * time.Second
					if mode == "same second, pending unseen" {
						z.lag = 300 * time.Millisecond
					}
					f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
					id := f.Send().PaymentID
					f.ReconcileAfter(time.Minute)
					time.Sleep(3 * time.Minute)
					if mode != "same second, pending unseen" {
						statusOf(t, f, id).Is(ledger.Unknown)
					}
					f.Wallet.Resolve((*minted)[0].PaymentHash)
					f.ReconcileAfter(time.Hour)
					if mode != "third try" {
						f.ReconcileAfter(48 * time.Hour)
					}
					statusOf(t, f, id).Is(ledger.Failed)
				}
			})
		})
	}
}

func TestAZeusThatSaysAlreadyPaidAndWritesNoRecordIsNotTakenToHaveFailed(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		z := newOneRecordZeus(f, true)
		minted := invoicesLasting(f, 10*time.Minute)
		f.Wallet.SetFaults(falseFailure)
		f.Send().Is(fault.PaymentFailed)
		time.Sleep(time.Minute)
		f.Wallet.Resolve((*minted)[0].PaymentHash)
		plain := z.onPay
		z.onPay = func(q simulation.Request) error {
			z.reply(q, simnet.Reply{Error: &simnet.Error{Code: "FAILED_TO_PAY_INVOICE", Message: "invoice is already paid"}})
			return nil
		}
		f.Send().Is(ledger.Unknown)
		z.onPay = plain
		reconcileForMinutes(f, 15)
		f.Send().Is(ledger.Unknown)
		wantKeyPaidOnce(t, f, 0)
	})
}

// Zeus 13.2 calls a pending payment failed once any of its HTLCs has failed (Payment.isFailed),
// keeps the node's date on it, and never reads a failed record from the node again.
func TestAFalseFailureWithAFixedDateDoesNotAnswerAlreadyPaid(t *testing.T) {
	for _, who := range []string{"nobody", "payee", "owner"} {
		t.Run(who, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				z := newOneRecordZeus(f, true)
				minted := invoicesLasting(f, 10*time.Minute)
				if who == "payee" {
					f.Engine.LNURL = verifyingPayee{f.Engine.LNURL, f}
				}
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				first := f.Send().PaymentID
				time.Sleep(2 * time.Minute)
				frozen := z.node()[0]
				frozen["state"] = "failed"
				read := z.onRead
				z.onRead = func(q simulation.Request) simnet.Reply {
					if len(f.Wallet.History()) > 1 {
						return read(q)
					}
					var p struct{ Offset int }
					f.OK(json.Unmarshal(q.Params, &p))
					switch q.Method {
					case nwc.MethodLookupInvoice:
						b, _ := json.Marshal(frozen)
						return simnet.Reply{Result: b}
					case nwc.MethodListTransactions:
						b, _ := json.Marshal(map[string]any{"transactions": []any{frozen}[min(p.Offset, 1):]})
						return simnet.Reply{Result: b}
					}
					return read(q)
				}
				statusOf(t, f, first).Is(ledger.Failed)
				time.Sleep(time.Minute)
				f.Wallet.Resolve((*minted)[0].PaymentHash)
				plain := z.onPay
				z.onPay = func(q simulation.Request) error {
					z.reply(q, simnet.Reply{Error: &simnet.Error{Code: "FAILED_TO_PAY_INVOICE", Message: "invoice is already paid"}})
					return nil
				}
				retry := f.Send()
				z.onPay = plain
				if who == "owner" {
					_, err := f.Engine.Resolve(t.Context(), f.Owner(), retry.PaymentID, true)
					f.OK(err)
				}
				reconcileForMinutes(f, 20)
				f.Send()
				wantKeyPaidOnce(t, f, 0)
			})
		})
	}
}

// A check after a day gets the lookup but not the list, so it has no reading of the wallet's clock.
func TestALookupAloneGivesTheWalletsClock(t *testing.T) {
	for _, behind := range []time.Duration{0, 5 * time.Second} {
		t.Run(fmt.Sprint(behind), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				z := newOneRecordZeus(f, true)
				z.relay.Now = func() time.Time { return time.Now().Add(-behind) }
				read, listLost := z.onRead, false
				z.onRead = func(q simulation.Request) simnet.Reply {
					if listLost && q.Method == nwc.MethodListTransactions {
						return simnet.Reply{Silent: true}
					}
					reply := read(q)
					var tx map[string]any
					if json.Unmarshal(reply.Result, &tx) == nil {
						all, _ := tx["transactions"].([]any)
						for _, one := range append(all, tx) {
							if m, _ := one.(map[string]any); m["state"] == "failed" {
								m["created_at"] = time.Now().Add(-behind).Unix()
							}
						}
						reply.Result, _ = json.Marshal(tx)
					}
					return reply
				}
				invoicesLasting(f, 10*time.Minute)
				f.Engine.LNURL = verifyingPayee{f.Engine.LNURL, f}
				f.Wallet.SetFaults(noRouteOnce)
				f.Send().Is(fault.PaymentFailed)
				time.Sleep(time.Minute)
				z.killed = true
				id := f.Send().PaymentID
				reconcileForMinutes(f, 15)
				time.Sleep(25 * time.Hour)
				statusOf(t, f, id).Is(ledger.Succeeded)
				listLost = true
				statusOf(t, f, id).Is(ledger.Succeeded)
				listLost = false
				statusOf(t, f, id).Is(ledger.Succeeded)
				f.Send()
				wantKeyPaidOnce(t, f, 0)
			})
		})
	}
}

// The owner declares a retry failed while it is in flight. The payee then proves it paid.
func TestAnOldFailureDoesNotKeepThePayeeFromCorrectingTheOwner(t *testing.T) {
	for _, retry := range []bool{false, true} {
		t.Run(fmt.Sprint("retry ", retry), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				z := newOneRecordZeus(f, true)
				minted := invoicesLasting(f, 10*time.Minute)
				f.Engine.LNURL = verifyingPayee{f.Engine.LNURL, f}
				if retry {
					f.Wallet.SetFaults(noRouteOnce)
					f.Send().Is(fault.PaymentFailed)
					time.Sleep(time.Minute)
				}
				z.killed = true
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				id := f.Send().PaymentID
				reconcileForMinutes(f, 15)
				_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, false)
				f.OK(err)
				reconcileForMinutes(f, 15)
				f.Wallet.Resolve((*minted)[0].PaymentHash)
				reconcileForMinutes(f, 60)

				wantEveryDebitCharged(t, f)
			})
		})
	}
}
