package smtp_test

import (
	"errors"
	"io"
	"mime"
	"net"
	netmail "net/mail"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	gosmtp "github.com/emersion/go-smtp"

	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/platform/mail/smtp"
)

// mailbox is an SMTP server's one session.
type mailbox struct {
	recipients []string
	delivered  chan string
}

func (m *mailbox) AuthMechanisms() []string { return []string{sasl.Plain} }

func (m *mailbox) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if user != "satchel" || password != "p@ss/word" {
			return errors.New("wrong password")
		}
		return nil
	}), nil
}

func (m *mailbox) Rcpt(to string, _ *gosmtp.RcptOptions) error {
	m.recipients = append(m.recipients, to)
	return nil
}

func (m *mailbox) Data(r io.Reader) error {
	raw, err := io.ReadAll(r)
	m.delivered <- string(raw)
	return err
}

func (*mailbox) Mail(string, *gosmtp.MailOptions) error { return nil }
func (*mailbox) Reset()                                 {}
func (*mailbox) Logout() error                          { return nil }

func send(t *testing.T, credentials string, message mail.Message) (*mailbox, error) {
	t.Helper()
	box := &mailbox{delivered: make(chan string, 1)}
	server := gosmtp.NewServer(gosmtp.BackendFunc(func(*gosmtp.Conn) (gosmtp.Session, error) { return box, nil }))
	server.AllowInsecureAuth = true
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	sender, err := smtp.New("smtp://"+credentials+"@"+listener.Addr().String(), "Satchel <satchel@example.com>")
	if err != nil {
		t.Fatal(err)
	}
	return box, sender.Send(t.Context(), message)
}

func TestMailTextCannotAddHeaders(t *testing.T) {
	subject := "Café\r\nBcc: other@example.com"
	box, err := send(t, "satchel:p%40ss%2Fword", mail.Message{To: "owner@example.com", Subject: subject, Text: "Code 123456\n.\nend"})
	if err != nil {
		t.Fatal(err)
	}
	got, err := netmail.ReadMessage(strings.NewReader(<-box.delivered))
	if err != nil {
		t.Fatal(err)
	}
	gotSubject, _ := new(mime.WordDecoder).DecodeHeader(got.Header.Get("Subject"))
	body, _ := io.ReadAll(got.Body)
	if len(box.recipients) != 1 || got.Header.Get("Bcc") != "" || !strings.HasPrefix(gotSubject, "Café") || !strings.Contains(string(body), "Code 123456\r\n.\r\nend") {
		t.Errorf("to %v: %v\n%s", box.recipients, got.Header, body)
	}
}

func TestSendReportsSMTPFailures(t *testing.T) {
	if _, err := send(t, "satchel:wrong", mail.Message{To: "owner@example.com"}); err == nil {
		t.Error("a wrong password was accepted")
	}
	if _, err := send(t, "satchel:p%40ss%2Fword", mail.Message{To: "a@example.com\r\nRCPT TO:<b@example.com>"}); err == nil {
		t.Error("an address with a line break was accepted")
	}
	for _, url := range []string{"mail.example.com", "https://u:hunter2@mail.example.com", "smtp://u:hunter2/@mail.example.com", "smtp://u:hunter2@mail.example.com:99999"} {
		if _, err := smtp.New(url, "satchel@example.com"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("New(%q) = %v", url, err)
		}
	}
}
