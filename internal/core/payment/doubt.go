package payment

import (
	"cmp"
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// doubted reports whether the payment failed only by the owner's word. That
// allows another attempt, but the money may have left all the same, so each
// later attempt keeps the payment's ID and looks at it before it starts.
func (p *payment) doubted() bool { return p.Status == Failed && p.ByOwner && p.PaidAs == "" }

var needless = failed(fault.Conflict, "An earlier attempt turned out to have paid this")

// inheritDoubts gives the draft the doubted payments behind a FAILED one that
// it replaces, those that apply to it. One that has since succeeded answers the order.
func (a *attempt) inheritDoubts(ctx context.Context, replaced *payment, applies func(*payment) bool) error {
	for _, id := range append(slices.Clone(replaced.Doubted), replaced.ID) {
		p, err := a.consult(ctx, id)
		switch {
		case err != nil:
			return err
		case !applies(p):
		case p.Status == Succeeded:
			a.earlier = p
			return nil
		case p.PaidAs != "":
			a.earlier, err = a.consult(ctx, p.PaidAs)
			return err
		case p.doubted() && !slices.Contains(a.draft.Doubted, id):
			a.draft.Doubted = append(a.draft.Doubted, id)
		}
	}
	return nil
}

// cancelIfNeedless fails a frozen payment if one of its doubted ones has succeeded.
func (a *attempt) cancelIfNeedless(ctx context.Context) error {
	for _, id := range a.draft.Doubted {
		p, err := a.consult(ctx, id)
		if err != nil {
			return err
		}
		if p.Status == Succeeded || p.PaidAs != "" {
			return cmp.Or(a.engine.conclude(ctx, ledgerOf(&a.draft), "", needless), store.ErrConflict)
		}
	}
	return nil
}

// recheckDoubts asks each doubted payment's own wallet about it, once in a
// call. It comes before any refusal, which would suggest paying another way.
func (a *attempt) recheckDoubts(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, recheckTime+recordingTime)
	defer cancel()
	for _, id := range a.draft.Doubted {
		p := &a.consulted[id].Value
		if _, done := a.rechecked[id]; done || !p.doubted() {
			continue
		}
		wallet, _ := a.engine.openWalletOf(&a.payer.Account.Value, p) // Without it, the owner's word stands.
		after, asked, err := a.engine.check(ctx, wallet, p, recheckTime)
		if err != nil {
			return err
		}
		if a.rechecked[id] = asked; !after.doubted() {
			return store.ErrConflict // Decide again, from the ledger as it is now.
		}
	}
	return nil
}

// checkSameAsDoubted refuses another invoice or amount for a doubted hash. Proof
// of payment names only the hash, so it could not be charged rightly.
func (a *attempt) checkSameAsDoubted() error {
	for _, id := range a.draft.Doubted {
		if p := &a.consulted[id].Value; p.Hash == a.draft.Hash && (p.Invoice != a.draft.Invoice || p.Amount != a.draft.Amount) {
			return fault.New(fault.Conflict,
				"The owner declared an earlier payment of this hash failed, but it may yet go through. It can be tried again only with the same invoice and amount.")
		}
	}
	return nil
}
