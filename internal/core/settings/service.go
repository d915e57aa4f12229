package settings

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const maxNoticeChars = 500

// Service lets an administrator change the settings.
type Service struct {
	Store store.Store
	Now   func() time.Time
}

// Get reads the current settings.
func (s *Service) Get(ctx context.Context) (Settings, error) { return Load(ctx, s.Store) }

// Change sets maintenance mode and its notice. A nil argument keeps the stored value, so
// concurrent edits of different settings do not overwrite each other.
func (s *Service) Change(ctx context.Context, actor account.Actor, maintenance *bool, notice *string) error {
	if err := actor.RequireRole(account.Admin); err != nil {
		return err
	}
	if notice != nil {
		notice = new(strings.Join(strings.Fields(redact.Text(*notice)), " "))
		if utf8.RuneCountInString(*notice) > maxNoticeChars {
			return fault.New(fault.InvalidArgument, "The notice is longer than %d characters.", maxNoticeChars)
		}
	}
	return update(ctx, s.Store, func(changed *Settings) ([]store.Change, error) {
		if maintenance != nil {
			if changed.Maintenance && !*maintenance && !actor.Fresh { // Ending maintenance lets spending resume.
				return nil, account.ErrStaleSignIn
			}
			changed.Maintenance = *maintenance
		}
		if notice != nil {
			changed.Notice = *notice
		}
		summary := "The settings were changed: maintenance mode is off."
		if changed.Maintenance {
			summary = "The settings were changed: maintenance mode is on."
		}
		return actor.Audit(s.Now(), actor.AccountID, "instance.settings_changed", summary), nil
	})
}
