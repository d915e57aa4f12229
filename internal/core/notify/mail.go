package notify

import (
	"context"
	"fmt"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
)

const (
	// SettingsPath is the page where an owner manages channels.
	SettingsPath = "/wallet/notifications"
	activityPath = "/wallet/activity"

	eventsPerMail = 20
)

func (s *Service) canMail(owner *account.Account) bool { return s.Mail != nil && owner.Email != "" }

func (s *Service) mail(ctx context.Context, r *round, events []*storedEvent) failure {
	subject, shown := digest(events, eventsPerMail)
	if len(events) == 1 {
		subject = events[0].Title
	}
	var text strings.Builder
	for _, e := range shown {
		fmt.Fprintf(&text, "%s (%s)\n%s\n%s\n\n", e.Title, e.At.Format("2 Jan 15:04 MST"), e.Text, s.Endpoint+e.Path)
	}
	if more := len(events) - len(shown); more > 0 {
		fmt.Fprintf(&text, "And %d more:\n%s\n\n", more, s.Endpoint+activityPath)
	}
	fmt.Fprintf(&text, "Words in quotation marks are someone else's, not Satchel's.\nChoose what you are mailed at %s\n", s.Endpoint+SettingsPath)
	if err := s.Mail.Send(ctx, mail.Message{To: r.owner.Email, Subject: subject, Text: text.String()}); err != nil {
		s.Log.WarnContext(ctx, "notification was not mailed", "accountId", r.owner.ID, "error", err)
		return failure{problem: "The mail server did not take the message.", down: true}
	}
	return failure{}
}
