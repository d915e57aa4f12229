package web

import (
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// obstacle tells the owner why a payment cannot be approved, and where to change that.
type obstacle struct{ Text, Link, Path string }

// explainObstacle puts the engine's refusal, which is written for agents, in the owner's words.
func explainObstacle(refusal *fault.Error, p payment.Entry) *obstacle {
	if refusal == nil {
		return nil
	}
	inApp := func(text string) *obstacle { return &obstacle{text, "Manage the app", appsPath + "/" + p.ConnectionID} }
	inWallet := func(text string) *obstacle { return &obstacle{text, "See the wallet", walletPath(p.WalletID)} }
	switch refusal.Code {
	case fault.Forbidden:
		return &obstacle{Text: "This app’s connection has ended, so the payment can no longer be approved."}
	case fault.ScopeRequired:
		return inApp("This app may no longer send payments.")
	case fault.BudgetExceeded:
		return inApp("This payment, with what is held for fees, is more than is left of the app’s limits.")
	case fault.WalletNotFound:
		return inWallet("The wallet that this would be paid from was removed, or the app may no longer use it.")
	case fault.WalletCannotSend, fault.WrongNetwork:
		return inWallet("The wallet’s present connection cannot pay this invoice.")
	case fault.InvoiceExpired:
		return &obstacle{Text: "The payee’s invoice has expired. The app can ask again with a new one."}
	case fault.PossibleDuplicate:
		return &obstacle{"Another payment just like this one has been sent, so this could pay twice.", "See the payments", paymentsPath}
	case fault.RateLimited, fault.WalletUnavailable:
		return &obstacle{"Too many of this app’s payments are unresolved or have failed. Try again in a few minutes.", "See the payments", paymentsPath}
	case fault.PolicyDenied:
		rule, known := brokenRules[refusal.Rule]
		switch {
		case refusal.Rule == "paused":
			return &obstacle{"Spending is paused.", "Resume it", homePath}
		case !known:
			return &obstacle{"This payment, with what is held for fees, is more than is left of your limits over all apps.", "See those limits", accountPath}
		case refusal.SetOn == "wallet":
			return inWallet(rule + " that you allow from this wallet.")
		default:
			return inApp(rule + " that you allow this app.")
		}
	default:
		return &obstacle{Text: refusal.ForPerson()}
	}
}

var brokenRules = map[string]string{
	"maxPaymentSats":     "This is more than the largest payment",
	"allowedPayees":      "This payee is not among those",
	"maxPaymentsPerHour": "This would be more payments in an hour than the number",
}
