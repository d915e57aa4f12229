package app

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
)

// wirePayments leaves HandOff to the surroundings, which know what outlives a request.
func (a *App) wirePayments() *payment.Engine {
	return &payment.Engine{
		Store: a.Store, Keys: a.Keys, Wallets: a.Wallets, SignIns: a.SignIns, LNURL: a.LNURL, Prices: a.Prices,
		Mail: a.Mail, Limiter: a.Limiter, Log: a.Log, Now: a.Now,
		Endpoint: a.Config.Endpoint, PaymentWait: a.Config.PaymentWait, ReconcileEvery: a.Config.ReconcileEvery,
		HandOff: func(context.Context, payment.Ref) {},
	}
}

func (a *App) wirePurchases() *purchase.Service {
	return &purchase.Service{
		Store: a.Store, Keys: a.Keys, Egress: a.Egress, Payments: a.Payments, Now: a.Now,
		HandOff: func(_ context.Context, job purchase.Job) { job.Release() },
	}
}
