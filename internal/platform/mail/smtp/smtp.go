// Package smtp sends mail through an SMTP server.
package smtp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	gomail "github.com/wneessen/go-mail"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
)

const timeout = 10 * time.Second

// Sender is a mail.Sender.
type Sender struct {
	client *gomail.Client
	from   string
}

// New takes smtps://user:password@host[:465] for TLS, or smtp://…[:587] for
// STARTTLS, which only a server on this machine may leave out. Its errors never
// quote the URL.
func New(serverURL, from string) (*Sender, error) {
	u, err := url.Parse(serverURL)
	if err != nil || u.Hostname() == "" || u.Scheme != "smtp" && u.Scheme != "smtps" {
		return nil, errors.New("it is not of the form smtp://user:password@host:587 or smtps://user:password@host:465, with the password percent-encoded")
	}
	port, auth := 587, gomail.SMTPAuthAutoDiscover
	options := []gomail.Option{gomail.WithTimeout(timeout)}
	if u.Scheme == "smtps" {
		port, options = 465, append(options, gomail.WithSSL())
	} else if egress.Loopback(u.Hostname()) {
		auth, options = gomail.SMTPAuthPlainNoEnc, append(options, gomail.WithTLSPolicy(gomail.NoTLS))
	}
	if u.Port() != "" {
		port, _ = strconv.Atoi(u.Port()) // WithPort refuses what is out of range.
	}
	if password, ok := u.User.Password(); ok {
		options = append(options, gomail.WithSMTPAuth(auth), gomail.WithUsername(u.User.Username()), gomail.WithPassword(password))
	}
	client, err := gomail.NewClient(u.Hostname(), append(options, gomail.WithPort(port))...)
	if err != nil {
		return nil, err
	}
	return &Sender{client: client, from: from}, nil
}

// Send delivers m on a connection of its own.
func (s *Sender) Send(ctx context.Context, m mail.Message) error {
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if err := errors.Join(message.From(s.from), message.To(m.To)); err != nil {
		return fmt.Errorf("address the mail: %w", err)
	}
	message.Subject(m.Subject)
	message.SetBodyString(gomail.TypeTextPlain, m.Text)
	return s.client.DialAndSendWithContext(ctx, message)
}
