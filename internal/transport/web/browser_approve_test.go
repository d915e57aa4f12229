//go:build integration

package web_test

import (
	"io"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-smtp"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/e2e"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// inbox is an SMTP server's session. It passes on each message's recipient and text.
type inbox chan string

func (inbox) Mail(string, *smtp.MailOptions) error { return nil }
func (inbox) Rcpt(string, *smtp.RcptOptions) error { return nil }
func (inbox) Reset()                               {}
func (inbox) Logout() error                        { return nil }

func (i inbox) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	i <- message.Header.Get("To") + "\n" + string(text)
	return err
}

// code waits for the next message, which must mention each of the texts.
func (i inbox) code(t *testing.T, texts ...string) string {
	t.Helper()
	select {
	case message := <-i:
		for _, text := range texts {
			if !strings.Contains(message, text) {
				t.Fatalf("want %q in %s", text, message)
			}
		}
		return regexp.MustCompile(`\b\d{6}\b`).FindString(message)
	case <-time.After(e2e.Patience):
		t.Fatal("no mail came")
		return ""
	}
}

// startWithSMTP runs an instance that sends its mail to a server on loopback.
func startWithSMTP(t *testing.T, target e2e.Target) (*e2e.Instance, inbox) {
	t.Helper()
	received := make(inbox, 16)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return received, nil }))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })

	deploy := target.Deploy
	target.Deploy = func(t testing.TB, setup e2e.Setup) func() e2e.Server {
		setup.Adapters.Mail = nil
		return deploy(t, setup)
	}
	return startForBrowser(t, target, func(c *app.Config) {
		c.SMTPURL, c.MailFrom = "smtp://"+listener.Addr().String(), "satchel@example.com"
	}), received
}

func TestBrowserApprovesWithAMailedCodeOnAPhone(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		in, received := startWithSMTP(t, target)
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.AlbyHub)
		agent := connect(t, in, owner, "Claude", "https://claude.ai/api/mcp/auth_callback", e2e.Consent{ApproveAboveSats: new(int64(1000))})
		b := openTab(t, in).signInAs(owner)

		b.press("Account")
		b.fill("email", "owner@example.com")
		b.press("Send code")
		b.fill("code", received.code(t, "owner@example.com"))
		b.review("account-verify-mail")
		b.press("Verify")
		b.see("The address is verified")

		invoice := in.World.Order(simnet.Order{Amount: 4200 * msat.Sat, Description: "Market data, one month of access"})
		waiting := agent.pay("AWAITING_APPROVAL", invoice.Text)
		first := received.code(t, "owner@example.com", waiting.ApprovalURL)
		b.visit("/wallet")
		b.see("Waiting for your approval")
		b.press("Market data")
		b.see("Approve this payment?", "4,200", "claude.ai", "The payee’s own words")
		b.review("approve")

		b.fill("code", string('0'+(first[0]-'0'+1)%10)+first[1:])
		b.press("Approve and pay")
		b.see("Tries left: 4")
		b.press("Mail a new code")
		b.see("A new code is on its way")
		if requests := wallet.Truth(invoice.PaymentHash).Requests; requests != 0 {
			t.Fatalf("%d requests reached the wallet before approval", requests)
		}
		b.fill("code", received.code(t))
		b.press("Approve and pay")
		b.see("Paid", "You can go back to the app")
		b.review("approved")
		paid := agent.call("SUCCEEDED", "wallet_payment_status", e2e.Args{"paymentId": waiting.PaymentID})
		if requests := wallet.Truth(invoice.PaymentHash).Requests; requests != 1 || paid.Preimage != invoice.Preimage {
			t.Errorf("%d requests, and %s", requests, paid)
		}
	})
}

func TestBrowserApprovesWithAKeyOrAPasskeyAndDenies(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Shopper", hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(0))})
	b := openTab(t, in).signInAs(owner)
	b.withAuthenticator()
	b.press("Account")
	b.press("Add passkey")
	b.see("The passkey was added")

	for button, requests := range map[string]int{"Extension": 1, "Approve with a passkey": 1, "Deny": 0} {
		invoice := in.World.Invoice(50)
		b.visit(agent.pay("AWAITING_APPROVAL", invoice.Text).ApprovalURL)
		if button == "Deny" {
			b.review("approve-by-key")
		}
		b.press(button)
		b.see("You can go back to the app", []string{"Not paid", "Paid"}[requests])
		if got := wallet.Truth(invoice.PaymentHash).Requests; got != requests {
			t.Errorf("%s put %d requests on the wallet", button, got)
		}
	}
}
