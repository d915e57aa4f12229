package sandbox

import (
	"context"
	"slices"
	"sync"

	"github.com/satchel-mcp/satchel/internal/platform/mail"
)

const maxOutboxMessages = 50

// Outbox keeps the latest mail, in memory, in place of sending it.
type Outbox struct {
	mu       sync.Mutex
	messages []mail.Message
}

// Send keeps the message.
func (o *Outbox) Send(_ context.Context, message mail.Message) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.messages = slices.Insert(o.messages[:min(len(o.messages), maxOutboxMessages-1)], 0, message)
	return nil
}

// Messages returns what was kept, newest first.
func (o *Outbox) Messages() []mail.Message {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.messages)
}
