package web

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var lackingAbilities = map[wallet.Ability]string{
	wallet.ShowBalance:   "Show its balance.",
	wallet.Receive:       "Receive: it makes no invoices.",
	wallet.ListHistory:   "List its history.",
	wallet.CheckPayments: "Say how a payment ended if its answer is lost. Such a payment counts as spent until you settle it.",
}

// lacking says in sentences what a wallet's connection cannot do.
func lacking(w *account.Wallet) (sentences []string) {
	if !w.CanSend {
		sentences = append(sentences, "Pay.")
	}
	for _, ability := range w.Cannot {
		sentences = append(sentences, lackingAbilities[wallet.Ability(ability)])
	}
	return sentences
}

var statusLabels = map[wallet.Status]string{
	wallet.Active: "No balance", wallet.Unreachable: "No answer", wallet.Revoked: "Revoked", wallet.ConnectionExpired: "Expired",
}

// checkAnswer is the Check of balances.js.
type checkAnswer struct {
	Balance  string `json:"balance,omitempty"`
	Label    string `json:"label,omitempty"`
	Problem  string `json:"problem,omitempty"`
	Budget   string `json:"budget,omitempty"`
	Answered bool   `json:"answered"`
}

func (s *Site) balance(ctx context.Context, req *request) error {
	check, err := s.Wallets.Check(ctx, req.caller, req.id(), req.query("budget") != "")
	if err != nil {
		return err
	}
	answer := checkAnswer{Answered: check.Status != wallet.Unreachable}
	switch {
	case check.Err == nil:
		answer.Balance = page.Sats(check.Balance.SatsDown())
	case check.Status == wallet.Active && fault.Is(check.Err, fault.Forbidden):
		answer.Label, answer.Problem = "Balance hidden", "This connection may not see the balance."
	default:
		answer.Label, answer.Problem = statusLabels[check.Status], s.Problem(req.r, check.Err).Message
	}
	if req.query("budget") != "" && (check.Status == wallet.Active || check.Budget != nil) {
		answer.Budget = budgetInWords(check.Budget.Shown())
	}
	return req.json(answer)
}

func budgetInWords(budget *wallet.OwnBudget) string {
	if budget == nil {
		return "None reported"
	}
	words := fmt.Sprintf("%s of %s sats left", page.Sats(budget.RemainingSats), page.Sats(budget.LimitSats))
	if budget.Renewal != "" && budget.Renewal != "never" {
		words += ", renewed " + budget.Renewal
	}
	return words
}

// walletHealth is empty for a removed wallet.
func (s *Site) walletHealth(ctx context.Context, req *request) (wallet.Summary, error) {
	summaries, err := s.Wallets.ListWithHealth(ctx, req.caller)
	if i := slices.IndexFunc(summaries, func(w wallet.Summary) bool { return w.ID == req.id() }); i >= 0 {
		return summaries[i], nil
	}
	return wallet.Summary{}, err
}
