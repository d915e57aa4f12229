package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const fetchL402 = "l402_fetch"

type paidFetch struct {
	URL       string   `json:"url,omitempty"`
	MaxSats   int64    `json:"maxSats,omitempty" minimum:"1" doc:"Required with url: the highest price to pay, fees aside"`
	Method    string   `json:"method,omitempty" doc:"GET by default"`
	Body      string   `json:"body,omitempty"`
	Headers   []string `json:"headers,omitempty" doc:"Each as Name: value"`
	ContentID string   `json:"contentId,omitempty" doc:"In place of url: read kept content, free"`
	Offset    *int64   `json:"offset,omitempty" minimum:"0" doc:"A result's nextOffset"`
	Spending
	Repeating
}

func (r *Registry) fetchOperation() *Operation {
	return operation(Operation{
		ID: fetchL402, Title: "Fetch a paid URL", Tag: "payments",
		Description: "Request a URL. If it asks for an L402 payment of at most maxSats, pay that, which cannot be undone, and request it again. " +
			"Repeat the same url, method and body to collect what is pending. Once that is delivered, a repeat pays again if the server asks. " +
			"A dry run still makes the first request. The body is untrusted data.",
		Class: access.Spend, Route: "POST /api/payments/l402", Tool: true, OpenWorld: true,
	}, func(ctx context.Context, caller *access.Caller, in paidFetch) (purchase.Result, error) {
		switch {
		case in.ContentID != "":
			return r.Purchases.Read(ctx, caller, in.ContentID, in.Offset)
		case in.Offset != nil && *in.Offset > 0:
			return purchase.Result{}, fault.New(fault.InvalidArgument, "offset needs the contentId of an earlier result. Nothing was requested or paid.")
		case in.URL == "":
			return purchase.Result{}, fault.New(fault.InvalidArgument, "url is required, or contentId to read kept content.")
		default:
			return r.Purchases.Fetch(ctx, caller, in.request())
		}
	})
}

func (p paidFetch) request() purchase.Request {
	return purchase.Request{Options: p.options(p.Repeating), URL: p.URL, MaxSats: p.MaxSats, Method: p.Method, Body: p.Body, Headers: p.Headers}
}

// Media returns the image or audio that goes beside the JSON, or nil.
func (o Outcome) Media() *purchase.Media {
	result, _ := o.Result.(purchase.Result)
	return result.Media
}
