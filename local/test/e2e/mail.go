package e2e

import (
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
)

// CodeMail returns the Outbox, newest first, without notifications, which come in their own time.
func (in *Instance) CodeMail() []mail.Message {
	return slices.DeleteFunc(in.Outbox.Messages(), func(m mail.Message) bool { return strings.Contains(m.Text, notify.SettingsPath) })
}
