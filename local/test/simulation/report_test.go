package simulation_test

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// event is a step in an attempt's history, kept to explain a broken promise.
type event struct {
	at   time.Time
	what string
}

func (a *attempt) note(what ...string) {
	a.history = append(a.history, event{time.Now(), strings.Join(what, " ")})
}

func (a *attempt) String() string {
	return fmt.Sprintf("%s (%s by %q, on %s)", a.ID, a.Status, a.Basis, a.wallet.Personality.Name)
}

func clock(t time.Time) string { return t.UTC().Format(time.StampMilli) }

// broken reports the first breach of each promise, with the history of the
// attempts among args and the way to see it again.
func (o *oracle) broken(promise, format string, args ...any) {
	if o.counts["broken: "+promise]++; o.counts["broken: "+promise] > 1 {
		return
	}
	var story strings.Builder
	var told []string
	for _, arg := range args {
		if a, ok := arg.(*attempt); ok && !slices.Contains(told, a.Hash) {
			told = append(told, a.Hash)
			story.WriteString(o.historyOfInvoice(a))
		}
	}
	o.world.t.Errorf("broken promise %q at %s: %s\n%srepeat it: go test ./local/test/simulation -run Promises -seed %d -payments 1",
		promise, clock(time.Now()), fmt.Sprintf(format, args...), &story, o.world.seed)
}

// historyOfInvoice lists all attempts at an attempt's invoice, and the wallets' payments of it.
func (o *oracle) historyOfInvoice(of *attempt) string {
	var lines []string
	for _, a := range attempts(o.byAccount[of.Account]).where(func(a *attempt) bool { return a.Hash == of.Hash }) {
		lines = append(lines, fmt.Sprintf("%s to %q, key %q, repeatOf %q, from wallet %d (%s, clock %+v)",
			a.ID, a.bill.address, a.key, a.repeatOf, a.wallet.number, a.wallet.Personality.Name, a.wallet.clockSkew))
		for _, e := range a.history {
			lines = append(lines, "  "+clock(e.at)+" "+e.what)
		}
	}
	for _, tx := range o.world.books.ofHash(of.Hash) {
		lines = append(lines, fmt.Sprintf("wallet %d: %s to %s, %s, shown as %q, from its own app: %v",
			tx.Wallet, clock(tx.CreatedAt), clock(tx.EndedAt), tx.State, tx.ShownAs, tx.FromOwnApp))
	}
	return strings.Join(lines, "\n") + "\n"
}
