package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
	"github.com/satchel-mcp/satchel/local/sandbox"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

const (
	limitSats        = 1000
	approveAboveSats = 300
	grantSats        = 150
)

// story has the actors. Each of its steps says what happened, in lines.
type story struct {
	out   io.Writer
	world *sandbox.World
	owner *script.Owner
	agent *script.Agent

	coffee, lunch simnet.Invoice
}

func tell(ctx context.Context, out io.Writer, endpoint string, world *sandbox.World) error {
	s := &story{out: out, world: world, owner: &script.Owner{Browser: script.NewBrowser(endpoint), Now: time.Now}}
	s.say("A throwaway sandbox is running at %s. Its money is not real.", endpoint)
	for i, step := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"An agent asks for access, and the owner sets its limits", s.connect},
		{"It pays an invoice", s.pay},
		{"It pays the same invoice again", s.repeat},
		{"The wallet's answer leaves a payment in doubt", s.doubt},
		{"It sends dollars to a lightning address, and then forgets that it did", s.send},
		{"It buys from an L402 API", s.buy},
		{"A larger payment waits for the owner", s.approve},
		{"It hits its limit", s.overspend},
		{"It asks for more, and the owner grants that once", s.askForMore},
		{"It gets paid", s.getPaid},
		{"The owner revokes it", s.revoke},
	} {
		s.say("\n%d. %s", i+1, step.title)
		if err := step.play(ctx); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	wallet := world.Wallets[0]
	s.say("\nBy its own books, the wallet got %d payment requests and spent %s sats, of the %s allowed and %d granted.",
		wallet.Requests("pay_invoice"), page.Sats(wallet.Spent().SatsUp()), page.Sats(limitSats), grantSats)
	return nil
}

func (s *story) say(format string, args ...any) { _, _ = fmt.Fprintf(s.out, format+"\n", args...) }

// call runs a tool, and fails unless its status or error code is want.
func (s *story) call(ctx context.Context, want, tool string, args script.Args, about string) (script.Result, error) {
	s.say("   agent    %s", strings.TrimSpace(tool+" "+about))
	result, err := s.agent.Call(ctx, tool, args)
	if result.Payment != nil {
		result.Status = result.Payment.Status
	}
	if err == nil && result.Outcome() != want {
		err = fmt.Errorf("want %s, got %s", want, result)
	}
	return result, err
}

func (s *story) sayPaid(payment script.Result) {
	s.say("   satchel  %s: %d sats, preimage %s, %d sats left today", payment.Status, payment.AmountSats, page.Short(payment.Preimage), payment.Budget.RemainingSats)
}

func (s *story) sayRefused(refusal script.Result) {
	s.say("   satchel  %s: %s", refusal.Error.Code, refusal.Error.Message)
}

func (s *story) awaitPaid(ctx context.Context, paymentID string) error {
	paid, err := s.call(ctx, "SUCCEEDED", "wallet_payment_status", script.Args{"paymentId": paymentID, "waitSeconds": 25}, paymentID)
	if err == nil {
		s.sayPaid(paid)
	}
	return err
}

// mailedCode reads the newest code. Notifications, which have none, may have come since.
func (s *story) mailedCode(ctx context.Context) (string, error) {
	mail, err := s.owner.Do(ctx, http.MethodGet, sandbox.Path, nil)
	if err != nil {
		return "", err
	}
	return script.Code(mail.Find("#mail pre").Text()), nil
}

func (s *story) invoice(sats msat.Amount, description string) (simnet.Invoice, error) {
	return s.world.Mint(simnet.Order{Amount: sats * msat.Sat, Description: description})
}

func (s *story) payInvoice(ctx context.Context, want string, invoice simnet.Invoice) (script.Result, error) {
	about := fmt.Sprintf("%s (%d sats, %q)", page.Short(invoice.Text), invoice.Amount.SatsUp(), invoice.Description)
	return s.call(ctx, want, "wallet_pay_invoice", script.Args{"bolt11": invoice.Text}, about)
}
