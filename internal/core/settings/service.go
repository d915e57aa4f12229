package settings

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const maxNoticeChars = 500

// Service lets an administrator change the settings.
type Service struct {
	Store        store.Store
	Now          func() time.Time
	Registration Registration
}

// Get reads the current settings.
func (s *Service) Get(ctx context.Context) (Settings, error) { return Load(ctx, s.Store) }

// Changes are edits of the settings. A nil field keeps the stored value, so
// concurrent edits of different settings do not overwrite each other.
type Changes struct {
	Maintenance          *bool
	Notice, Registration *string
}

// Mode is the part of the settings that one form edits.
type Mode struct {
	Maintenance bool
	Notice      string
}

// Mode returns that part.
func (s Settings) Mode() Mode { return Mode{s.Maintenance, s.Notice} }

// Change applies an administrator's edits.
func (s *Service) Change(ctx context.Context, actor account.Actor, changes Changes) error {
	maintenance, notice := changes.Maintenance, changes.Notice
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
		before, mode := s.values(*changed), changed.Mode()
		if maintenance != nil {
			changed.Maintenance = *maintenance
		}
		if notice != nil {
			changed.Notice = *notice
		}
		if err := actor.CheckRevision(mode, changed.Mode()); err != nil {
			return nil, err
		}
		if mode.Maintenance && !changed.Maintenance && !actor.Fresh { // Ending maintenance lets spending resume.
			return nil, account.ErrStaleSignIn
		}
		if changes.Registration != nil {
			if err := s.Registration.choose(changed, actor, *changes.Registration); err != nil {
				return nil, err
			}
		}
		differences := activity.Diff(before, s.values(*changed))
		if differences == nil {
			return nil, nil
		}
		return actor.Audit(s.Now(), actor.AccountID, "instance.settings_changed", "changed the instance’s settings", differences...), nil
	})
}

func (s *Service) values(stored Settings) []activity.Value {
	mode := "off"
	if stored.Maintenance {
		mode = "on"
	}
	return []activity.Value{
		{Field: "maintenance mode", Text: mode},
		{Field: "notice", Text: activity.Quote(stored.Notice)},
		{Field: "registration", Text: s.Registration.StateUnder(stored)},
	}
}
