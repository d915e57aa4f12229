// Package mail is the port for sending plain-text mail.
package mail

import "context"

// Message is one plain-text mail to one address.
type Message struct{ To, Subject, Text string }

// Sender hands a message to whatever delivers it.
type Sender interface {
	Send(ctx context.Context, m Message) error
}
