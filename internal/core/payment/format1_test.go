package payment_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

// storeFormat1 writes an unresolved or declared-failed send under the key "key",
// with the records that format 1 gave it, and has the wallet hold it in flight.
func storeFormat1(f *paymenttest.Fixture, status ledger.Status) (id string, invoice simnet.Invoice) {
	now := time.Now().UTC()
	id, invoice = ids.New(ledger.IDKind, now), f.Invoice(100)
	f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
	payFromOwnApp(f, invoice)

	at := now.Format(time.RFC3339)
	records := map[string]string{
		"payment#" + id: fmt.Sprintf(`{"id":%q,"account":"account","connection":"app","wallet":"wallet","status":%q,"byOwner":%t,
			"invoice":%q,"hash":%q,"payee":{"node":%q,"name":"shop@example.com"},"amountMsat":100000,"reserveMsat":10000,
			"createdAt":%[7]q,"startedAt":%[7]q,"checkAt":%[7]q,"eventId":"request"}`,
			id, status, status == ledger.Failed, invoice.Text, invoice.PaymentHash, invoice.Payee, at),
		"hash#" + invoice.PaymentHash:     fmt.Sprintf(`{"payment":%q}`, id),
		"key#app#" + ledger.Digest("key"): fmt.Sprintf(`{"payment":%q,"arguments":%q}`, id, ledger.Digest("shop@example.com", 100000, "", "")),
	}
	if status.InFlight() {
		records["budget"] = `{"heldMsat":110000}`
		records["budget#app"] = fmt.Sprintf(`{"heldMsat":110000,"unresolved":[{"id":%q,"byNode":"digest"}]}`, id)
	}
	putFormat1(f, records)
	return id, invoice
}

func putFormat1(f *paymenttest.Fixture, records map[string]string) {
	for sort, data := range records {
		key := store.Key{Partition: "ledger#account", Sort: sort}
		old, err := f.Store.Get(context.Background(), key)
		f.OK(err)
		item := store.Item{Key: key, Version: old[0].Version + 1, Format: 1, Data: []byte(data)}
		f.OK(f.Store.Commit(context.Background(), store.Write{Action: store.Put, Item: item, If: old[0].Version}))
	}
}

func TestAPaymentInFlightInFormat1BlocksOtherAppsTwinsAndIsChargedOnce(t *testing.T) {
	for _, status := range []ledger.Status{ledger.Pending, ledger.Unknown} {
		paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
			id, _ := storeFormat1(f, status)
			time.Sleep(time.Minute)
			twin := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "new", Yes: true}
			f.Answer(f.Engine.Send(context.Background(), f.Agent(paymenttest.OtherApp), twin)).Is(fault.PossibleDuplicate)
			f.WantSpent(110)

			f.Wallet.Resolve("")
			if again := f.Send().Is(ledger.Succeeded); again.PaymentID != id {
				t.Errorf("the key gave %+v", again.Receipt)
			}
			f.WantSpent(100)
			f.WantRequests(1)
		})
	}
}

func TestAHoldFromFormat1LeavesTheBudgetAfter24Hours(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		storeFormat1(f, ledger.Unknown)
		time.Sleep(25 * time.Hour)
		f.WantSpent(0)
	})
}

func TestAFailureDeclaredInFormat1IsCheckedBeforeARetry(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		_, invoice := storeFormat1(f, ledger.Failed)
		f.Send().Is(fault.PossibleDuplicate)
		f.Wallet.Resolve("")
		f.Pay(invoice).Is(ledger.Succeeded)
		f.WantSpent(100)
		f.WantRequests(1)
	})
}

// storeFormat1Failure writes a failed send under the key "key", which format 1 took for final.
func storeFormat1Failure(f *paymenttest.Fixture, invoice simnet.Invoice, code fault.Code) string {
	now := time.Now().UTC()
	id := ids.New(ledger.IDKind, now)
	putFormat1(f, map[string]string{
		"payment#" + id: fmt.Sprintf(`{"id":%q,"account":"account","connection":"app","wallet":"wallet","status":"FAILED","code":%q,
			"reason":"The wallet's records show that it failed",
			"invoice":%q,"hash":%q,"payee":{"node":%q,"name":"shop@example.com"},"amountMsat":%d,"reserveMsat":10000,
			"createdAt":%[7]q,"startedAt":%[7]q,"resolvedAt":%[7]q,"eventId":%[1]q}`,
			id, code, invoice.Text, invoice.PaymentHash, invoice.Payee, int64(invoice.Amount), now.Format(time.RFC3339)),
		"hash#" + invoice.PaymentHash: fmt.Sprintf(`{"payment":%q}`, id), "budget": `{}`, "budget#app": `{}`,
		"key#app#" + ledger.Digest("key"): fmt.Sprintf(`{"payment":%q,"arguments":%q}`, id, ledger.Digest("shop@example.com", int64(invoice.Amount), "", "")),
	})
	return id
}

func TestAFailureOfFormat1IsATwin(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(400)
		payFromOwnApp(f, invoice)
		storeFormat1Failure(f, invoice, fault.WalletUnavailable)
		time.Sleep(time.Minute)
		sendAs(f, paymenttest.App, "shop@example.com", 400, "new")
		wantBillPaidAtMostOnce(t, f, 400)
	})
}

func TestFailuresOfFormat1AtOneHashAreChargedOnce(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(200)
		for i := range 3 {
			storeFormat1Failure(f, invoice, fault.WalletUnavailable)
			if i == 0 {
				payFromOwnApp(f, invoice)
			}
			time.Sleep(20 * time.Second)
		}
		f.WantSpent(0)
		reconcileForMinutes(f, 60)
		f.WantSpent(200)
	})
}

func TestRefusalsOfFormat1CountAsRefusedUntilTheyAreChecked(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		forwarded, dropped := f.Invoice(900), f.Invoice(900)
		payFromOwnApp(f, forwarded)
		storeFormat1Failure(f, forwarded, fault.WalletUnavailable)
		storeFormat1Failure(f, dropped, fault.WalletUnavailable)
		time.Sleep(time.Hour)
		f.Pay(f.Invoice(1)).Is(fault.WalletUnavailable)
		f.ReconcileAfter(time.Minute)
		wantEveryDebitCharged(t, f)
		f.Pay(f.Invoice(1)).Is(ledger.Succeeded)
	})
}

func TestAFailureOfFormat1IsWatchedWhateverCallComesFirst(t *testing.T) {
	for _, first := range []string{"budget", "status", "same key"} {
		t.Run(first, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				invoice := f.Mint(simnet.Order{Amount: 400 * msat.Sat, Expiry: 10 * time.Minute})
				f.Wallet.SetFaults(falseFailure)
				payFromOwnApp(f, invoice)
				id := storeFormat1Failure(f, invoice, fault.PaymentFailed)
				time.Sleep(20 * time.Minute)
				switch first {
				case "status":
					statusOf(t, f, id)
				case "same key":
					sendAs(f, paymenttest.App, "shop@example.com", 400, "key")
				}
				_, err := f.Engine.Budget(t.Context(), f.Agent(paymenttest.App))
				f.OK(err)
				f.Wallet.Resolve("")
				reconcileForMinutes(f, 120)
				wantEveryDebitCharged(t, f)
			})
		})
	}
}

func TestAFailureDeclaredInFormat1IsATwin(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		id, _ := storeFormat1(f, ledger.Failed)
		items, err := f.Store.Get(t.Context(), store.Key{Partition: "ledger#account", Sort: "payment#" + id})
		f.OK(err)
		item := items[0]
		item.Data = append(fmt.Appendf(nil, `{"resolvedAt":%q,`, time.Now().UTC().Format(time.RFC3339)), item.Data[1:]...)
		item.Version++
		f.OK(f.Store.Commit(t.Context(), store.Write{Action: store.Put, Item: item, If: items[0].Version}))
		for _, sort := range []string{"budget", "budget#app"} {
			tally := store.Item{Key: store.Key{Partition: "ledger#account", Sort: sort}, Version: 1, Format: 1, Data: []byte("{}")}
			f.OK(f.Store.Commit(t.Context(), store.Write{Action: store.Put, Item: tally}))
		}
		sendAs(f, paymenttest.App, "shop@example.com", 100, "new")
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}
