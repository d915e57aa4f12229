package api

import (
	"context"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/address"
	"github.com/satchel-mcp/satchel/internal/core/payment"
)

const (
	payRequestRoute          = "GET /api/lud16/{username}"
	wellKnownPayRequestRoute = "GET /.well-known/lnurlp/{username}"
)

type invoiceRequest struct {
	OfAddress
	Amount  int64  `json:"amount" minimum:"1" doc:"In MILLISATS: 1000 is one sat"`
	Comment string `json:"comment,omitempty" maxLength:"500" doc:"For the payee"`
}

type addressPayment struct {
	OfAddress
	PaymentHash string `json:"paymentHash"`
}

func (r *Registry) lnurlOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "resolve_lightning_address", Title: "Resolve an address here", Tag: "addresses",
			Description: "Get the LUD-06 pay request of an address on this instance. Its amounts are millisats.",
			Class:       access.Public, Route: payRequestRoute, LNURL: true, Tool: true, OnlyFor: Strangers,
		}, func(ctx context.Context, _ *access.Caller, in OfAddress) (address.PayRequest, error) {
			return r.Addresses.PayRequest(ctx, in.Username)
		}),
		operation(Operation{
			ID: "check_address_availability", Title: "Check a username", Tag: "addresses",
			Description: "Check whether a username is free for a new lightning address on this instance.",
			Class:       access.Public, Route: "GET /api/usernames/{username}", Tool: true, OnlyFor: Strangers,
		}, func(ctx context.Context, _ *access.Caller, in OfAddress) (address.Availability, error) {
			return r.Addresses.Available(ctx, in.Username)
		}),
		operation(Operation{
			ID: "request_address_invoice", Title: "Request an invoice here", Tag: "addresses",
			Description: "Get a new invoice (pr) from an address on this instance. It pays nothing. The amount is in millisats, unlike everywhere else.",
			Class:       access.Public, Route: payRequestRoute + "/cb", LNURL: true, Tool: true, OnlyFor: Strangers,
		}, func(ctx context.Context, caller *access.Caller, in invoiceRequest) (address.Callback, error) {
			made, err := r.Addresses.RequestInvoice(ctx, in.Username, in.Amount, in.Comment)
			if err != nil {
				return made, err
			}
			return made, r.Payments.RememberSource(ctx, caller, payment.FetchedInvoice{Address: made.Address, Bolt11: made.PR, Comment: in.Comment})
		}),
		operation(Operation{
			ID: "verify_address_payment", Title: "Verify a payment here", Tag: "addresses",
			Description: "Check whether an invoice from an address on this instance was paid (LUD-21). Only settled: true means that it was.",
			Class:       access.Public, Route: payRequestRoute + "/verify/{paymentHash}", LNURL: true, Tool: true, OnlyFor: Strangers,
		}, func(ctx context.Context, _ *access.Caller, in addressPayment) (address.Verification, error) {
			return r.Addresses.Verify(ctx, in.Username, in.PaymentHash)
		}),
	}
}

// lnurlFailure is LUD-06's error, the only kind that a wallet reads.
type lnurlFailure struct {
	Status string `json:"status"`
	Reason string `json:"reason"`
}

// mountLNURL serves a route to strangers' wallets: from any origin, without
// credentials, and ignoring the parameters that they add for other LUDs.
func (r *Registry) mountLNURL(mux *http.ServeMux, op *Operation) {
	serve := func(w http.ResponseWriter, request *http.Request) {
		ctx, caller := request.Context(), access.Nobody()
		var outcome Outcome
		if err := r.Throttle(ctx, caller, 1); err != nil {
			outcome = op.outcome(nil, err)
		} else {
			outcome = op.Call(ctx, caller, Given(op.lnurlArguments(request)))
		}
		if outcome.Problem != nil {
			outcome = op.outcome(lnurlFailure{Status: "ERROR", Reason: outcome.Problem.Message}, outcome.Cause)
		}
		w.Header().Set("Access-Control-Allow-Origin", "*")
		outcome.write(w, op)
	}
	mux.HandleFunc(op.Route, serve)
	if op.Route == payRequestRoute {
		mux.HandleFunc(wellKnownPayRequestRoute, serve)
	}
}

func (op *Operation) lnurlArguments(request *http.Request) Arguments {
	arguments, query := Arguments{}, request.URL.Query()
	for name := range op.InputSchema().Properties {
		if value := request.PathValue(name); value != "" {
			arguments[name] = value
		} else if query.Has(name) {
			arguments[name] = query.Get(name)
		}
	}
	return arguments
}
