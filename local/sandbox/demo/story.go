package main

import (
	"context"
	"errors"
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
)

// story has the actors. Each of its steps says what happened, in lines.
type story struct {
	out    io.Writer
	world  *sandbox.World
	owner  *script.Owner
	agent  *script.Agent
	coffee simnet.Invoice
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
		{"It sends to a lightning address", s.send},
		{"It buys from an L402 API", s.buy},
		{"A larger payment waits for the owner", s.approve},
		{"It hits its limit", s.overspend},
		{"The owner revokes it", s.revoke},
	} {
		s.say("\n%d. %s", i+1, step.title)
		if err := step.play(ctx); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	wallet := world.Wallets[0]
	s.say("\nBy its own books, the wallet got %d payment requests and spent %d sats, of the %s allowed.",
		wallet.Requests("pay_invoice"), wallet.Spent().SatsUp(), page.Sats(limitSats))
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

func (s *story) invoice(sats msat.Amount, description string) (simnet.Invoice, error) {
	return s.world.Mint(simnet.Order{Amount: sats * msat.Sat, Description: description})
}

func (s *story) payInvoice(ctx context.Context, want string, invoice simnet.Invoice) (script.Result, error) {
	about := fmt.Sprintf("%s (%d sats, %q)", page.Short(invoice.Text), invoice.Amount.SatsUp(), invoice.Description)
	return s.call(ctx, want, "wallet_pay_invoice", script.Args{"bolt11": invoice.Text}, about)
}

func (s *story) connect(ctx context.Context) (err error) {
	s.say("   agent    finds the authorization server, registers, and opens the consent page")
	s.say("   owner    signs in, and allows %s sats a day, with approval above %d", page.Sats(limitSats), approveAboveSats)
	consent := script.Consent{DailyLimitSats: limitSats, ApproveAboveSats: new(int64(approveAboveSats))}
	if s.agent, err = script.Connect(ctx, s.owner, "Demo agent", consent); err != nil {
		return err
	}
	balance, err := s.call(ctx, "", "wallet_get_balance", nil, "")
	if err == nil {
		s.say("   satchel  %s sats", page.Sats(balance.BalanceSats))
	}
	return err
}

func (s *story) pay(ctx context.Context) (err error) {
	if s.coffee, err = s.invoice(210, "Coffee"); err != nil {
		return err
	}
	paid, err := s.payInvoice(ctx, "SUCCEEDED", s.coffee)
	if err == nil {
		s.sayPaid(paid)
	}
	return err
}

func (s *story) repeat(ctx context.Context) error {
	again, err := s.payInvoice(ctx, "SUCCEEDED", s.coffee)
	if err == nil {
		s.say("   satchel  %s, alreadyPaid: %t, still %d sats left today", again.Status, again.AlreadyPaid, again.Budget.RemainingSats)
		s.say("   wallet   has seen %d request for this invoice", s.world.Wallets[0].Truth(s.coffee.PaymentHash).Requests)
	}
	return err
}

func (s *story) send(ctx context.Context) error {
	address := s.world.Shop.Address()
	args := script.Args{"to": address, "amountSats": 100, "idempotencyKey": "tip", "yes": true}
	sent, err := s.call(ctx, "SUCCEEDED", "wallet_send", args, "100 sats to "+address)
	if err == nil {
		s.sayPaid(sent)
	}
	return err
}

func (s *story) buy(ctx context.Context) error {
	url := s.world.Shop.ForecastURL()
	bought, err := s.call(ctx, "SUCCEEDED", "l402_fetch", script.Args{"url": url, "maxSats": 20}, url+", for at most 20 sats")
	if err == nil {
		s.sayPaid(*bought.Payment)
		s.say("   shop     %d %s", bought.HTTPStatus, strings.Join(strings.Fields(bought.Body), " "))
	}
	return err
}

func (s *story) approve(ctx context.Context) error {
	book, err := s.invoice(500, "A book")
	if err != nil {
		return err
	}
	asked, err := s.payInvoice(ctx, "AWAITING_APPROVAL", book)
	if err != nil {
		return err
	}
	s.say("   satchel  %s at %s", asked.Status, asked.ApprovalURL)

	mail, err := s.owner.Do(ctx, http.MethodGet, sandbox.Path, nil)
	if err != nil {
		return err
	}
	code := script.Code(mail.Find("#mail pre").First().Text())
	s.say("   owner    reads the code %s in their mail, and approves", code)
	if _, err := s.owner.Approve(ctx, asked.ApprovalURL, code); err != nil {
		return err
	}
	paid, err := s.call(ctx, "SUCCEEDED", "wallet_payment_status", script.Args{"paymentId": asked.PaymentID}, asked.PaymentID)
	if err == nil {
		s.sayPaid(paid)
	}
	return err
}

func (s *story) overspend(ctx context.Context) error {
	lunch, err := s.invoice(250, "Lunch")
	if err != nil {
		return err
	}
	refused, err := s.payInvoice(ctx, "BUDGET_EXCEEDED", lunch)
	if err == nil {
		s.say("   satchel  %s: %s", refused.Error.Code, refused.Error.Message)
	}
	return err
}

func (s *story) revoke(ctx context.Context) error {
	id, err := s.owner.ConnectionID(ctx, "Demo agent")
	if err != nil {
		return err
	}
	s.say("   owner    presses Revoke")
	if err := s.owner.Revoke(ctx, id); err != nil {
		return err
	}
	if _, err := s.call(ctx, "", "wallet_get_balance", nil, ""); !errors.Is(err, script.ErrAskedAgain) {
		return errors.Join(errors.New("the agent was not sent back to consent"), err)
	}
	s.say("   satchel  401: the agent must ask the owner again")
	return nil
}
