package address

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
)

// Anyone can make an owner's wallet work, and some wallets answer only 60
// requests a minute. So all payers of all of a wallet's addresses share this.
const invoicesPerMinute = 10

// These bound what strangers make the instance store for one wallet.
const (
	invoicesPerHour = 120
	// longKeptPerDay is how many of a day's invoices wait a year to be checked.
	longKeptPerDay = 50
)

// allowInvoice charges a wallet's allowance for one invoice, and reports whether
// that is past the day's longKeptPerDay.
func (s *Service) allowInvoice(ctx context.Context, walletID string) (surplus bool, err error) {
	key := "address-invoice#" + walletID
	for _, limit := range []ratelimit.Limit{ratelimit.PerMinute(invoicesPerMinute), {Count: invoicesPerHour, Per: time.Hour}} {
		if err := s.Limiter.Take(ctx, key, 1, limit); err != nil {
			return false, err
		}
	}
	err = s.Limiter.Take(ctx, key, 1, ratelimit.PerDay(longKeptPerDay))
	if fault.Is(err, fault.RateLimited) {
		return true, nil
	}
	return false, err
}
