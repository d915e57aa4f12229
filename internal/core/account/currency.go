package account

import (
	"context"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// SetCurrency chooses the currency that is shown beside sats, and returns its
// code. Empty text shows sats alone.
func (s *Service) SetCurrency(ctx context.Context, actor Actor, text string) (code string, err error) {
	summary := "Amounts are now shown in sats alone."
	if strings.TrimSpace(text) != "" {
		if code, err = price.ParseCurrency(text); err != nil {
			return "", err
		}
		summary = "Amounts are now shown in " + code + " beside sats."
	}
	return code, Update(ctx, s.Store, actor.AccountID, func(acct *Account) ([]store.Change, error) {
		if acct.Currency == code {
			return nil, nil
		}
		acct.Currency = code
		return actor.Audit(s.Now(), acct.ID, "account.currency_changed", summary), nil
	})
}
