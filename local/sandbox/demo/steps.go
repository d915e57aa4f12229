package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/satchel-mcp/satchel/internal/transport/web/page"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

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

func (s *story) doubt(ctx context.Context) error {
	stamp, err := s.invoice(40, "A stamp")
	if err != nil {
		return err
	}
	wallet := s.world.Wallets[0]
	wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ErrorsFirst: 1, Times: 1})
	unknown, err := s.payInvoice(ctx, "UNKNOWN", stamp)
	if err != nil {
		return err
	}
	s.say("   wallet   reports an error, though the payment is still on its way")
	s.say("   satchel  %s: the money may have left, so it stays held, with %d sats left today", unknown.Status, unknown.Budget.RemainingSats)
	if _, err := s.payInvoice(ctx, "UNKNOWN", stamp); err != nil {
		return err
	}
	s.say("   satchel  still UNKNOWN, and nothing is sent again")
	wallet.Resolve(stamp.PaymentHash)
	s.say("   wallet   completes the payment, after %d request for it", wallet.Truth(stamp.PaymentHash).Requests)
	return s.awaitPaid(ctx, unknown.PaymentID)
}

func (s *story) send(ctx context.Context) error {
	address := s.world.Shop.Address()
	args := script.Args{"to": address, "fiatAmount": "0.10", "currency": "USD", "memo": "A tip", "idempotencyKey": "tip", "yes": true}
	sent, err := s.call(ctx, "SUCCEEDED", "wallet_send", args, "$0.10 to "+address)
	if err != nil {
		return err
	}
	s.sayPaid(sent)
	args["idempotencyKey"] = "another key"
	refused, err := s.call(ctx, "POSSIBLE_DUPLICATE", "wallet_send", args, "the same again, under a new idempotency key")
	if err == nil {
		s.sayRefused(refused)
	}
	return err
}

func (s *story) buy(ctx context.Context) error {
	forecast := s.world.Shop.ForecastURL()
	bought, err := s.call(ctx, "SUCCEEDED", "l402_fetch", script.Args{"url": forecast, "maxSats": 20}, forecast+", for at most 20 sats")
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

	code, err := s.mailedCode(ctx)
	if err != nil {
		return err
	}
	s.say("   owner    reads the code %s in their mail, and approves", code)
	if _, err := s.owner.Approve(ctx, asked.ApprovalURL, code); err != nil {
		return err
	}
	return s.awaitPaid(ctx, asked.PaymentID)
}

func (s *story) overspend(ctx context.Context) (err error) {
	if s.lunch, err = s.invoice(250, "Lunch"); err != nil {
		return err
	}
	refused, err := s.payInvoice(ctx, "BUDGET_EXCEEDED", s.lunch)
	if err == nil {
		s.sayRefused(refused)
	}
	return err
}

func (s *story) askForMore(ctx context.Context) error {
	args := script.Args{"amountSats": grantSats, "reason": "Lunch costs more than is left"}
	asked, err := s.call(ctx, "AWAITING_APPROVAL", "wallet_request_budget", args, fmt.Sprintf("%d sats, because %q", grantSats, args["reason"]))
	if err != nil {
		return err
	}
	code, err := s.mailedCode(ctx)
	if err != nil {
		return err
	}
	s.say("   owner    reads the code %s in their mail, and grants it once", code)
	if _, err := s.owner.Do(ctx, http.MethodPost, asked.ApprovalURL, url.Values{"answer": {"once"}, "code": {code}}); err != nil {
		return err
	}
	paid, err := s.payInvoice(ctx, "SUCCEEDED", s.lunch)
	if err == nil {
		s.sayPaid(paid)
	}
	return err
}

func (s *story) getPaid(ctx context.Context) error {
	made, err := s.call(ctx, "OPEN", "wallet_make_invoice", script.Args{"amountSats": 2000, "reference": "order-17"}, `2,000 sats, with the reference "order-17"`)
	if err != nil {
		return err
	}
	s.say("   customer pays %s", page.Short(made.Bolt11))
	if _, err := s.world.PayIn(made.Bolt11); err != nil {
		return err
	}
	paid, err := s.call(ctx, "PAID", "wallet_lookup_invoice", script.Args{"paymentHash": made.PaymentHash, "waitSeconds": 25}, "and waits for news")
	if err == nil {
		s.say("   satchel  %s: %s sats", paid.Status, page.Sats(paid.AmountSats))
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
