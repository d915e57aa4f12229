// Package fault is the one error type that callers see: a stable code and a
// message that is safe to show.
package fault

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Error is a refusal or failure that a caller may be told about.
type Error struct {
	Code    Code
	Message string
	// Plain replaces Message on a page, if Message is in the terms of the API.
	Plain      string
	RetryAfter time.Duration
	// Rule names the policy behind a POLICY_DENIED.
	Rule string
	// SetOn is "connection" or "wallet", if the owner set Rule on one of those.
	SetOn string
	// Cause is for logs. It never reaches a caller.
	Cause error
}

// New returns an Error with a formatted message, written as whole sentences
// that name the cause and, where there is one, the remedy.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Because records the underlying error for logs and errors.Is.
func (e *Error) Because(cause error) *Error {
	withCause := *e
	withCause.Cause = cause
	return &withCause
}

// After says how long the caller should wait before trying again.
func (e *Error) After(wait time.Duration) *Error {
	withWait := *e
	withWait.RetryAfter = wait
	return &withWait
}

// Plainly gives the words that a person is shown in place of the message.
func (e *Error) Plainly(format string, args ...any) *Error {
	withWords := *e
	withWords.Plain = fmt.Sprintf(format, args...)
	return &withWords
}

// ForPerson is the message as a page shows it.
func (e *Error) ForPerson() string { return cmp.Or(e.Plain, e.Message) }

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Message
	}
	return e.Message + " (" + e.Cause.Error() + ")"
}

func (e *Error) Unwrap() error { return e.Cause }

// From returns the Error in err's chain. Any other error becomes INTERNAL, so
// that text nobody vetted is never shown.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Code: Internal, Message: "Satchel could not finish this request. Try again shortly.", Cause: err}
}

// Is reports whether err carries code.
func Is(err error, code Code) bool {
	return err != nil && From(err).Code == code
}
