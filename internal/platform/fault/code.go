package fault

import "net/http"

// Code is the part of an Error that programs rely on.
type Code string

// The codes of the public contract.
const (
	InvalidArgument      Code = "INVALID_ARGUMENT"
	InvalidInvoice       Code = "INVALID_INVOICE"
	InvoiceExpired       Code = "INVOICE_EXPIRED"
	WrongNetwork         Code = "WRONG_NETWORK"
	InsufficientFunds    Code = "INSUFFICIENT_FUNDS"
	BudgetExceeded       Code = "BUDGET_EXCEEDED"
	PolicyDenied         Code = "POLICY_DENIED"
	PossibleDuplicate    Code = "POSSIBLE_DUPLICATE"
	IdempotencyConflict  Code = "IDEMPOTENCY_CONFLICT"
	ConfirmationRequired Code = "CONFIRMATION_REQUIRED"
	PaymentFailed        Code = "PAYMENT_FAILED"
	WalletNotFound       Code = "WALLET_NOT_FOUND"
	WalletUnavailable    Code = "WALLET_UNAVAILABLE"
	WalletCannotSend     Code = "WALLET_CANNOT_SEND"
	Unauthenticated      Code = "UNAUTHENTICATED"
	ScopeRequired        Code = "SCOPE_REQUIRED"
	Forbidden            Code = "FORBIDDEN"
	NotFound             Code = "NOT_FOUND"
	Conflict             Code = "CONFLICT"
	UpstreamFailed       Code = "UPSTREAM_FAILED"
	PriceUnavailable     Code = "PRICE_UNAVAILABLE"
	RateLimited          Code = "RATE_LIMITED"
	Maintenance          Code = "MAINTENANCE"
	Internal             Code = "INTERNAL"
)

// Retryable reports whether the same request, unchanged, may soon succeed.
func (c Code) Retryable() bool {
	switch c {
	case WalletUnavailable, UpstreamFailed, PriceUnavailable, RateLimited, Maintenance, Internal:
		return true
	default:
		return false
	}
}

// HTTPStatus is the status of a REST answer or a page that reports the code.
func (c Code) HTTPStatus() int {
	switch c {
	case InvalidArgument, InvalidInvoice, InvoiceExpired, WrongNetwork:
		return http.StatusBadRequest
	case Unauthenticated:
		return http.StatusUnauthorized
	case ScopeRequired, Forbidden, BudgetExceeded, PolicyDenied:
		return http.StatusForbidden
	case NotFound, WalletNotFound:
		return http.StatusNotFound
	case Conflict, PossibleDuplicate, IdempotencyConflict:
		return http.StatusConflict
	case InsufficientFunds, ConfirmationRequired, PaymentFailed, WalletCannotSend:
		return http.StatusUnprocessableEntity
	case RateLimited:
		return http.StatusTooManyRequests
	case UpstreamFailed:
		return http.StatusBadGateway
	case WalletUnavailable, PriceUnavailable, Maintenance:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
