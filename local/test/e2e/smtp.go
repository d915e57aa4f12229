package e2e

import (
	"context"
	"io"
	"mime/quotedprintable"
	"net"
	netmail "net/mail"
	"testing"

	"github.com/emersion/go-smtp"

	"github.com/satchel-mcp/satchel/internal/platform/mail"
)

// WithSMTP makes a target send its mail to an SMTP server on loopback, which puts
// it in the instance's Outbox.
func WithSMTP(target Target) Target {
	deploy := target.Deploy
	target.Deploy = func(t testing.TB, setup Setup) func() Server {
		t.Helper()
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		check(t, err)
		session := smtpSession{setup.Adapters.Mail}
		server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return session, nil }))
		go func() { _ = server.Serve(listener) }() // It ends with Close.
		t.Cleanup(func() { _ = server.Close() })

		setup.Adapters.Mail = nil
		setup.Config.SMTPURL, setup.Config.MailFrom = "smtp://"+listener.Addr().String(), "satchel@example.com"
		return deploy(t, setup)
	}
	return target
}

type smtpSession struct{ outbox mail.Sender }

func (smtpSession) Mail(string, *smtp.MailOptions) error { return nil }
func (smtpSession) Rcpt(string, *smtp.RcptOptions) error { return nil }
func (smtpSession) Reset()                               {}
func (smtpSession) Logout() error                        { return nil }

func (s smtpSession) Data(r io.Reader) error {
	message, err := netmail.ReadMessage(r)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	if err != nil {
		return err
	}
	return s.outbox.Send(context.Background(), mail.Message{To: message.Header.Get("To"), Subject: message.Header.Get("Subject"), Text: string(text)})
}
