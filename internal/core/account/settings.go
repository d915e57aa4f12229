package account

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const maxNoticeChars = 500

// Settings reads the instance's settings.
func (s *Service) Settings(ctx context.Context) (settings.Settings, error) {
	instance := settings.At()
	err := store.Load(ctx, s.Store, instance)
	return instance.Value, err
}

// ChangeSettings turns maintenance mode on or off, and sets its notice. What is
// nil stays as it is stored, so edits made at once lose neither.
func (s *Service) ChangeSettings(ctx context.Context, actor Actor, maintenance *bool, notice *string) error {
	if err := actor.RequireRole(Admin); err != nil {
		return err
	}
	if notice != nil {
		notice = new(strings.Join(strings.Fields(redact.Text(*notice)), " "))
		if utf8.RuneCountInString(*notice) > maxNoticeChars {
			return fault.New(fault.InvalidArgument, "The notice is longer than %d characters.", maxNoticeChars)
		}
	}
	return store.Retry(ctx, func() error {
		instance := settings.At()
		if err := store.Load(ctx, s.Store, instance); err != nil {
			return err
		}
		changed := &instance.Value
		if maintenance != nil {
			if changed.Maintenance && !*maintenance && !actor.Fresh { // It lets spending resume.
				return ErrStaleSignIn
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
		return store.Save(ctx, s.Store, s.audited(actor, actor.AccountID, "instance.settings_changed", summary, instance.Put())...)
	})
}
