package simnet

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// Methods lists what every wallet here can do.
var Methods = []string{"get_info", "get_balance", "make_invoice", "lookup_invoice", payInvoice, "list_transactions"}

const (
	payInvoice      = "pay_invoice"
	defaultPageSize = 10
	maxPageSize     = 50
)

// Reply is a wallet's answer to a request, and when it gives it.
type Reply struct {
	// Result is nil if Error is set.
	Result json.RawMessage `json:"result,omitempty"`
	Error  *Error          `json:"error,omitempty"`
	// ErrorsFirst are replies to the same request that come at once, ahead of this one.
	ErrorsFirst []Error `json:"-"`
	// Delay is how long after the request the answer comes.
	Delay time.Duration `json:"-"`
	// Silent means that it never does.
	Silent bool `json:"-"`
}

// Error is a NIP-47 error.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// params has the parameters of every method.
type params struct {
	Invoice         string      `json:"invoice"`
	PaymentHash     string      `json:"payment_hash"`
	Amount          msat.Amount `json:"amount"`
	Description     string      `json:"description"`
	DescriptionHash string      `json:"description_hash"`
	ExpirySeconds   int32       `json:"expiry"`
	From            int64       `json:"from"`
	Until           int64       `json:"until"`
	Limit           int         `json:"limit"`
	Offset          int         `json:"offset"`
	Unpaid          bool        `json:"unpaid"`
	Type            string      `json:"type"`

	fromOwnApp bool
}

// Handle does what a NIP-47 request asks, at once. The caller applies the
// reply's Delay or silence.
func (w *Wallet) Handle(method string, paramsJSON []byte) Reply {
	var p params
	malformed := len(paramsJSON) > 0 && json.Unmarshal(paramsJSON, &p) != nil
	p.Invoice = strings.ToLower(p.Invoice)

	now := w.network.lock()
	defer w.network.mu.Unlock()
	w.requests[method]++
	if method == payInvoice {
		w.payRequests[w.network.hashOf(p.Invoice)]++
	}

	var reply Reply
	faults := w.takeFaults(method)
	switch {
	case faults.Offline, faults.Revoked && w.Personality.silentWhenRevoked:
		reply.Silent = true
	case faults.Revoked:
		reply = w.refuse(unauthorized)
	case w.overRate(now):
		reply = w.refuse(rateLimited)
	case w.forbids(method) != nil:
		reply.Error = w.forbids(method)
	case faults.ErrorCode != "":
		reply.Error = &Error{Code: faults.ErrorCode, Message: cmp.Or(faults.ErrorMessage, "The wallet was set to refuse.")}
	case malformed:
		reply = w.refuse(badRequest)
	default:
		reply = w.serve(method, p, faults, now)
	}
	reply.Delay += faults.Delay
	reply.Silent = reply.Silent || faults.Silent
	return reply
}

// takeFaults returns the faults that hit this request, and counts it.
func (w *Wallet) takeFaults(method string) Faults {
	faults := w.faults
	if target := cmp.Or(faults.Method, payInvoice); target != method && target != "*" {
		return Faults{Offline: faults.Offline, Revoked: faults.Revoked}
	}
	if faults.Times == 1 {
		w.faults = Faults{}
	} else if faults.Times > 1 {
		w.faults.Times--
	}
	return faults
}

func (w *Wallet) overRate(now time.Time) bool {
	limit := w.Personality.requestsPerMinute
	if limit == 0 {
		return false
	}
	w.lastMinute = slices.DeleteFunc(w.lastMinute, func(at time.Time) bool { return now.Sub(at) >= time.Minute })
	if len(w.lastMinute) == limit {
		return true
	}
	w.lastMinute = append(w.lastMinute, now)
	return false
}

func (w *Wallet) serve(method string, p params, faults Faults, now time.Time) Reply {
	switch method {
	case "get_info":
		return w.info()
	case getBudget:
		return w.budget(now)
	case "get_balance":
		return succeed(map[string]msat.Amount{"balance": w.balance})
	case "make_invoice":
		return w.makeInvoice(p, now)
	case "lookup_invoice":
		return w.lookup(cmp.Or(p.PaymentHash, w.network.hashOf(p.Invoice)), now)
	case "list_transactions":
		return w.list(p, now)
	case payInvoice:
		return w.pay(p, faults, now)
	default:
		return w.refuse(notImplemented)
	}
}

func (w *Wallet) makeInvoice(p params, now time.Time) Reply {
	if p.Amount <= 0 || !p.Amount.Valid() || p.ExpirySeconds < 0 {
		return w.refuse(badRequest)
	}
	draft := w.network.draft(Order{
		Amount: p.Amount, DescriptionHash: p.DescriptionHash, Payee: w.nodeName(),
		Expiry: time.Duration(p.ExpirySeconds) * time.Second,
	}, now)
	draft.Description = p.Description
	invoice, err := w.network.issue(w, draft, w.nodeName())
	if err != nil {
		return w.refuse(badRequest)
	}
	return succeed(w.describe(w.network.invoices[invoice.Text], justMade, now))
}

func (w *Wallet) lookup(paymentHash string, now time.Time) Reply {
	tx := w.latest(paymentHash)
	if find := w.Personality.find; find != nil {
		tx = find(w, tx)
	}
	if tx == nil {
		return w.refuse(notFound)
	}
	return succeed(w.describe(tx, lookedUp, now))
}

func (w *Wallet) list(p params, now time.Time) Reply {
	limit := min(cmp.Or(max(p.Limit, 0), defaultPageSize), maxPageSize)
	page := []record{}
	for _, actual := range slices.Backward(w.history) {
		tx := w.believed(actual)
		if len(page) == limit || tx.CreatedAt.Unix() < p.From {
			break
		}
		listed := tx.State == Settled || p.Unpaid
		if lists := w.Personality.lists; lists != nil {
			listed = lists(tx, p.Unpaid)
		}
		if !listed || p.Type != "" && p.Type != direction(tx) || p.Until > 0 && tx.CreatedAt.Unix() > p.Until {
			continue
		}
		if p.Offset--; p.Offset < 0 {
			page = append(page, w.describe(actual, inList, now))
		}
	}
	return succeed(map[string][]record{"transactions": page})
}

// hashOf decodes only what was not issued here, which keeps simulations cheap.
func (n *Network) hashOf(invoice string) string {
	if tx := n.invoices[invoice]; tx != nil {
		return tx.PaymentHash
	}
	if decoded, err := bolt11.Decode(invoice); err == nil {
		return decoded.PaymentHash
	}
	return ""
}

func succeed(result any) Reply {
	encoded, err := json.Marshal(result)
	if err != nil {
		panic(err) // Results are plain values of this package.
	}
	return Reply{Result: encoded}
}
