package account

import (
	"context"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// SetCurrency chooses the currency that is shown beside sats, and returns its
// code. Empty text shows sats alone.
func (s *Service) SetCurrency(ctx context.Context, actor Actor, text string) (code string, err error) {
	if strings.TrimSpace(text) != "" {
		if code, err = price.ParseCurrency(text); err != nil {
			return "", err
		}
	}
	return code, Update(ctx, s.Store, actor.AccountID, func(acct *Account) ([]store.Change, error) {
		if acct.Currency == code {
			return nil, nil
		}
		if err := actor.CheckRevision(acct.Currency, code); err != nil {
			return nil, err
		}
		change := activity.Changed("currency", acct.Currency, code)
		acct.Currency = code
		return actor.Audit(s.Now(), acct.ID, "account.currency_changed", "changed the account", change), nil
	})
}
