package nwc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// DefaultReadTimeout is how long a wallet has to answer anything but a payment,
// unless the caller has less time. A phone may need most of it to wake, and the
// rest of a request's 28 seconds is left to store the answer.
const DefaultReadTimeout = 25 * time.Second

// Wallet calls a wallet's methods. Its errors are faults that a caller may be
// shown. If the wallet itself refused, errors.As finds the *WalletError.
type Wallet struct {
	Link Link
	// Now defaults to time.Now, and ReadTimeout to DefaultReadTimeout.
	Now         func() time.Time
	ReadTimeout time.Duration
}

// Info is what a wallet says of itself.
type Info struct {
	Alias   string
	Network string
	Methods []string
}

// Info calls get_info.
func (w *Wallet) Info(ctx context.Context) (Info, error) {
	var result struct {
		Alias, Network text
		Methods        []text
	}
	if err := w.call(ctx, MethodGetInfo, struct{}{}, &result); err != nil {
		return Info{}, err
	}
	info := Info{Alias: string(result.Alias), Network: result.Network.lower()}
	for _, method := range result.Methods {
		info.Methods = append(info.Methods, string(method))
	}
	return info, nil
}

// Balance calls get_balance.
func (w *Wallet) Balance(ctx context.Context) (msat.Amount, error) {
	var result struct{ Balance number }
	if err := w.call(ctx, MethodGetBalance, struct{}{}, &result); err != nil {
		return 0, err
	}
	balance := msat.Amount(max(result.Balance.value, 0))
	if !result.Balance.present || !balance.Valid() {
		return 0, unreadable(MethodGetBalance)
	}
	return balance, nil
}

// Budget is what a wallet lets one connection spend. Total is zero if it sets no limit.
type Budget struct {
	Total, Used msat.Amount
	// Renewal is the wallet's word for the period, such as "monthly".
	Renewal  string
	RenewsAt time.Time
}

// Budget calls get_budget, which is Alby's addition to NIP-47.
func (w *Wallet) Budget(ctx context.Context) (Budget, error) {
	var result struct {
		Total    number `json:"total_budget"`
		Used     number `json:"used_budget"`
		Renewal  text   `json:"renewal_period"`
		RenewsAt number `json:"renews_at"`
	}
	if err := w.call(ctx, MethodGetBudget, struct{}{}, &result); err != nil {
		return Budget{}, err
	}
	budget := Budget{
		Total: msat.Amount(result.Total.value), Used: msat.Amount(result.Used.value),
		Renewal: result.Renewal.lower(), RenewsAt: result.RenewsAt.time(),
	}
	if !budget.Total.Valid() || !budget.Used.Valid() {
		return Budget{}, unreadable(MethodGetBudget)
	}
	return budget, nil
}

// InvoiceRequest is the parameters of make_invoice.
type InvoiceRequest struct {
	Amount          msat.Amount `json:"amount"`
	Description     string      `json:"description,omitempty"`
	DescriptionHash string      `json:"description_hash,omitempty"`
	ExpirySeconds   int64       `json:"expiry,omitempty"`
}

// MakeInvoice calls make_invoice. The caller must decode and check the invoice.
func (w *Wallet) MakeInvoice(ctx context.Context, request InvoiceRequest) (Transaction, error) {
	var result transactionJSON
	err := w.call(ctx, MethodMakeInvoice, request, &result)
	return result.transaction(), err
}

// Lookup calls lookup_invoice. The caller must check the hash and direction.
func (w *Wallet) Lookup(ctx context.Context, paymentHash string) (Transaction, error) {
	transaction, _, err := w.DatedLookup(ctx, paymentHash)
	return transaction, err
}

// DatedLookup is Lookup, with the time of the reply by the wallet's clock.
func (w *Wallet) DatedLookup(ctx context.Context, paymentHash string) (Transaction, time.Time, error) {
	var result transactionJSON
	repliedAt, err := w.datedCall(ctx, MethodLookupInvoice, map[string]string{"payment_hash": paymentHash}, &result)
	return result.transaction(), repliedAt, err
}

// Transactions calls list_transactions. Wallets may ignore any of the filter.
func (w *Wallet) Transactions(ctx context.Context, filter Filter) ([]Transaction, error) {
	transactions, _, err := w.DatedTransactions(ctx, filter)
	return transactions, err
}

// DatedTransactions is Transactions, with the time of the reply by the wallet's clock.
func (w *Wallet) DatedTransactions(ctx context.Context, filter Filter) (_ []Transaction, repliedAt time.Time, err error) {
	if filter.Limit <= 0 || filter.Limit > MaxPage {
		filter.Limit = MaxPage
	}
	params := struct {
		Type   Direction `json:"type,omitempty"`
		From   int64     `json:"from,omitempty"`
		Until  int64     `json:"until,omitempty"`
		Unpaid bool      `json:"unpaid,omitempty"`
		Limit  int       `json:"limit"`
		Offset int       `json:"offset,omitempty"`
	}{filter.Direction, max(filter.From.Unix(), 0), max(filter.Until.Unix(), 0), filter.Unpaid, filter.Limit, filter.Offset}
	var result map[string]json.RawMessage
	if repliedAt, err = w.datedCall(ctx, MethodListTransactions, params, &result); err != nil {
		return nil, repliedAt, err
	}
	// An empty list may be null or left out, but a result with anything else in its place is no answer.
	var list []transactionJSON
	if result == nil || len(result) > 0 && json.Unmarshal(result["transactions"], &list) != nil {
		return nil, repliedAt, unreadable(MethodListTransactions)
	}
	transactions := make([]Transaction, len(list))
	for i, listed := range list {
		transactions[i] = listed.transaction()
	}
	return transactions, repliedAt, nil
}

// PreparePayment proves the way to the wallet open and signs a pay_invoice
// request, which the caller sends once it is recorded. An amount of zero means
// that the invoice names it. Every error is WALLET_UNAVAILABLE.
func (w *Wallet) PreparePayment(ctx context.Context, invoice string, amount msat.Amount, expiresAt time.Time) (Exchange, error) {
	ctx, cancel := context.WithTimeout(ctx, w.readTimeout())
	defer cancel()
	params := struct {
		Invoice string      `json:"invoice"`
		Amount  msat.Amount `json:"amount,omitempty"`
	}{invoice, amount}
	exchange, err := w.Link.Prepare(ctx, MethodPayInvoice, params, expiresAt)
	if err != nil {
		return nil, unavailable(err)
	}
	return exchange, nil
}

func (w *Wallet) call(ctx context.Context, method string, params, result any) error {
	_, err := w.datedCall(ctx, method, params, result)
	return err
}

// datedCall is call, with the time of the reply by the wallet's clock.
func (w *Wallet) datedCall(ctx context.Context, method string, params, result any) (repliedAt time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.readTimeout())
	defer cancel()
	reply, err := w.exchange(ctx, method, params)
	switch {
	case err != nil:
	case reply.Error != nil:
		err = refused(method, reply.Error)
	case json.Unmarshal(reply.Result, result) != nil:
		err = unreadable(method)
	}
	return reply.At, err
}

// readLifetime is generous, so that a wallet whose clock is ahead still answers.
const readLifetime = 10 * time.Minute

func (w *Wallet) exchange(ctx context.Context, method string, params any) (Reply, error) {
	now := time.Now
	if w.Now != nil {
		now = w.Now
	}
	exchange, err := w.Link.Prepare(ctx, method, params, now().Add(readLifetime))
	if err != nil {
		return Reply{}, unavailable(err)
	}
	defer exchange.Close()
	if err := exchange.Send(ctx); err != nil {
		return Reply{}, unavailable(err)
	}
	reply, err := exchange.Await(ctx)
	if err != nil {
		return Reply{}, unavailable(err)
	}
	return reply, nil
}

func (w *Wallet) readTimeout() time.Duration { return cmp.Or(w.ReadTimeout, DefaultReadTimeout) }

// unavailable keeps a link's own explanation, where it has one.
func unavailable(err error) error {
	if fault.Is(err, fault.WalletUnavailable) {
		return err
	}
	return fault.New(fault.WalletUnavailable, "The wallet did not answer. It may be offline, or its connection may have been revoked in the wallet's own app.").Because(err)
}

func unreadable(method string) error {
	return fault.New(fault.UpstreamFailed, "The wallet's answer to %s could not be understood.", method).
		Plainly("The wallet’s answer could not be understood. Try again, or check the wallet’s own app.")
}

func refused(method string, refusal *WalletError) error {
	said := fmt.Sprintf("It said: %q.", refusal)
	switch refusal.Code {
	case CodeNotFound:
		return fault.New(fault.NotFound, "The wallet has no such record.").Because(refusal)
	case CodeRateLimited:
		return fault.New(fault.RateLimited, "The wallet is limiting requests. %s", said).After(time.Minute).Because(refusal)
	case CodeUnauthorized:
		return fault.New(fault.Forbidden, "The wallet does not know this connection: it was revoked, or never made. It takes a new one from the wallet's own app. %s", said).Because(refusal)
	case CodeExpired:
		return fault.New(fault.UpstreamFailed, "The wallet's connection has expired. It can be extended or replaced in the wallet's own app. %s", said).Because(refusal)
	case CodeRestricted, CodeNotImplemented, CodeQuotaExceeded:
		return fault.New(fault.Forbidden, "The wallet does not allow %s on this connection. Its owner can change that in the wallet's own app. %s", method, said).
			Plainly("The wallet does not allow this on its connection to Satchel. You can change that in the wallet’s own app. %s", said).Because(refusal)
	default:
		return fault.New(fault.UpstreamFailed, "The wallet could not do %s. %s", method, said).
			Plainly("The wallet could not do this. %s", said).Because(refusal)
	}
}
