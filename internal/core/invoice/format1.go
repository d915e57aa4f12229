package invoice

import (
	"context"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// moveTime bounds what one request spends on moving. The next one carries on.
const moveTime = 5 * time.Second

// ErrMoving means that an account's earlier invoices are not yet all in place.
var ErrMoving = fault.New(fault.RateLimited, "This account's earlier invoices are still being brought over. Try again in a moment.").After(time.Second)

// format1 is an invoice as it was stored under its address.
type format1 struct {
	stored
	Settled bool `json:"settled"`
	Lapsed  bool `json:"lapsed"`
}

// moved marks an account that has no invoice of format 1 left.
type moved struct{}

// load reads records of an account. The first time, it moves the account's invoices of format 1.
func (s *Service) load(ctx context.Context, accountID string, records ...store.Loadable) error {
	done := store.At[moved](keyOf(accountID, "moved"))
	if err := store.Load(ctx, s.Store, append(records, done)...); err != nil || done.Exists() {
		return err
	}
	usernames, err := s.usernamesEver(ctx, accountID)
	if err != nil {
		return err
	}
	stopAt := s.Now().Add(moveTime)
	for _, username := range usernames {
		old, err := queryAll[format1](ctx, s.Store, store.Range{Partition: "address#" + username, Prefix: "invoice#"})
		if err != nil {
			return err
		}
		for _, record := range old {
			if s.Now().After(stopAt) {
				return ErrMoving
			}
			if err := store.Retry(ctx, func() error { return s.move(ctx, record) }); err != nil {
				return err
			}
		}
	}
	if err := ignoreConflict(store.Save(ctx, s.Store, done.Put())); err != nil {
		return err
	}
	return store.Load(ctx, s.Store, records...)
}

// usernamesEver reads the audit trail, since nothing else leads from an account to its deleted addresses.
func (s *Service) usernamesEver(ctx context.Context, accountID string) (usernames []string, _ error) {
	filter := activity.Filter{AccountID: accountID, Topic: "address", Paging: store.Paging{Limit: store.MaxPageSize}}
	for {
		page, err := activity.List(ctx, s.Store, filter)
		if err != nil {
			return nil, err
		}
		for _, e := range page.Items {
			if rest, created := strings.CutPrefix(e.Summary, "Created the address "); created {
				username, _, _ := strings.Cut(rest, "@")
				usernames = append(usernames, username)
			}
		}
		if filter.Cursor = page.Next; page.Next == "" {
			return usernames, nil
		}
	}
}

// move replaces an old record by a new one, in one commit. It tells no channel of so old a payment.
func (s *Service) move(ctx context.Context, old *store.Record[format1]) (err error) {
	i := old.Value.stored
	record, watch := recordAt(i.AccountID, i.PaymentHash), watchAt(i.AccountID, i.WalletID)
	if err := store.Load(ctx, s.Store, record, watch); err != nil || record.Exists() {
		return err
	}
	i.IssuedAt = i.CreatedAt
	if decoded, err := bolt11.Decode(i.Bolt11); err == nil {
		i.IssuedAt = decoded.CreatedAt
	}
	switch {
	case old.Value.Settled:
		i = i.after(wallet.Record{State: wallet.Settled, SettledAt: i.SettledAt, Preimage: i.Preimage}, s.now())
		if i.Transfer, err = s.isTransfer(ctx, &i); err != nil {
			return err
		}
	case old.Value.Lapsed:
		i.UnpaidAt = i.ExpiresAt.Add(lapseAfter)
	default:
		return s.commit(ctx, record, i, old.Delete(), s.wake(watch, &i))
	}
	return s.commit(ctx, record, i, old.Delete())
}
