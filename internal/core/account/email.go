package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	netmail "net/mail"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	emailCodePurpose  = "email-code"
	emailCodeLifetime = 15 * time.Minute
	emailCodeTries    = 5
	emailsPerHour     = 5
	maxEmailBytes     = 254
)

// ErrNotSandbox refuses the demo account's shortcuts on a live instance.
var ErrNotSandbox = errors.New("account: the demo account exists only in the sandbox")

// pendingEmail is an address that has been sent a code and is not yet verified.
type pendingEmail struct {
	Address   string    `json:"address"`
	CodeMAC   []byte    `json:"codeMac"`
	Tries     int       `json:"tries,omitempty"`
	ExpiresAt time.Time `json:"expiresAt"`
	// Generation ends the attempt when the owner signs out everywhere.
	Generation int `json:"generation,omitempty"`
}

func (p pendingEmail) DropAfter() time.Time { return p.ExpiresAt }

func (p pendingEmail) usable(acct *Account, now time.Time) bool {
	return now.Before(p.ExpiresAt) && p.Tries < emailCodeTries && p.Generation == acct.Generation
}

func pendingEmailAt(accountID string) *store.Record[pendingEmail] {
	return store.At[pendingEmail](store.Key{Partition: Partition(accountID), Sort: "pending-email"})
}

// MailAvailable reports whether the instance can send mail.
func (s *Service) MailAvailable() bool { return s.Mail != nil }

// RequestEmail mails a code to an address. The account keeps its present
// address until ConfirmEmail is given that code.
func (s *Service) RequestEmail(ctx context.Context, actor Actor, pasted string) error {
	if err := actor.RequireFresh(); err != nil {
		return err
	}
	if !s.MailAvailable() {
		return fault.New(fault.Conflict, "This instance cannot send mail. Payments are approved with a passkey or a Nostr signature.")
	}
	address, err := cleanEmail(pasted)
	if err != nil {
		return err
	}
	// The limit for each address stops many accounts from flooding one inbox.
	for _, key := range []string{actor.AccountID, token.Digest(strings.ToLower(address))} {
		if err := s.Limiter.Take(ctx, "verify-email#"+key, 1, ratelimit.Limit{Count: emailsPerHour, Per: time.Hour}); err != nil {
			return err
		}
	}
	code := token.NewCode()
	err = store.Retry(ctx, func() error {
		pending := pendingEmailAt(actor.AccountID)
		acct, err := Load(ctx, s.Store, actor.AccountID, pending)
		if err != nil {
			return err
		}
		pending.Value = pendingEmail{
			Address: address, CodeMAC: s.Tokens.Keys.MAC(emailCodePurpose, actor.AccountID, address, code),
			ExpiresAt: s.Now().Add(emailCodeLifetime).UTC(), Generation: acct.Value.Generation,
		}
		return store.Save(ctx, s.Store, pending.Put())
	})
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Your code is %s.\n\nEnter it at %s within 15 minutes to receive approval codes at this address.\n"+
		"If you did not ask for it, ignore this mail.\n", code, s.Tokens.Endpoint)
	if err := s.Mail.Send(ctx, mail.Message{To: address, Subject: "Verify your address for Satchel", Text: text}); err != nil {
		return fault.New(fault.UpstreamFailed, "The mail could not be sent. Check the address, and try again shortly.").Because(err)
	}
	return nil
}

func cleanEmail(pasted string) (string, error) {
	parsed, err := netmail.ParseAddress(strings.TrimPrefix(strings.TrimSpace(pasted), "mailto:"))
	if err != nil || len(parsed.Address) > maxEmailBytes || strings.Count(parsed.Address, "@") != 1 || strings.ContainsAny(parsed.Address, ` "(),:;<>[\]`) {
		return "", fault.New(fault.InvalidArgument, "That is not a mail address such as name@example.com.")
	}
	name, domain, _ := strings.Cut(parsed.Address, "@")
	return name + "@" + strings.ToLower(domain), nil
}

// PendingEmail returns the address whose code can still be entered, or "".
func (s *Service) PendingEmail(ctx context.Context, accountID string) (string, error) {
	pending := pendingEmailAt(accountID)
	acct, err := Load(ctx, s.Store, accountID, pending)
	if err != nil || !pending.Value.usable(&acct.Value, s.Now()) {
		return "", err
	}
	return pending.Value.Address, nil
}

// ConfirmEmail makes the pending address the account's if the code is right. A wrong try
// is committed before it is reported, so parallel guesses all count.
func (s *Service) ConfirmEmail(ctx context.Context, actor Actor, pasted string) error {
	code, _ := token.CleanCode(pasted) // A malformed code counts as a wrong try.
	return store.Retry(ctx, func() error {
		pending := pendingEmailAt(actor.AccountID)
		acct, err := Load(ctx, s.Store, actor.AccountID, pending)
		if err != nil {
			return err
		}
		p := &pending.Value
		if !p.usable(&acct.Value, s.Now()) {
			return fault.New(fault.Conflict, "The code has expired or was mistyped too often. Ask for a new one.")
		}
		if s.Tokens.Keys.VerifyMAC(p.CodeMAC, emailCodePurpose, actor.AccountID, p.Address, code) {
			entry := s.changeEmail(actor, &acct.Value, p.Address)
			return store.Save(ctx, s.Store, append(entry, acct.Put(), pending.Delete())...)
		}
		p.Tries++
		if err := store.Save(ctx, s.Store, pending.Put()); err != nil {
			return err
		}
		return fault.New(fault.InvalidArgument, "The code is wrong. Tries left: %d.", emailCodeTries-p.Tries)
	})
}

// RemoveEmail removes the address. Approvals then need a passkey or a Nostr signature.
func (s *Service) RemoveEmail(ctx context.Context, actor Actor) error {
	if err := actor.RequireFresh(); err != nil {
		return err
	}
	return Update(ctx, s.Store, actor.AccountID, func(acct *Account) ([]store.Change, error) {
		if acct.Demo {
			return nil, fault.New(fault.Conflict, "The demo account keeps a mail address, since it approves payments by mailed code. You can give it another.")
		}
		return s.changeEmail(actor, acct, ""), nil
	})
}

// SetDemoEmail gives an account that has no address one that is not verified. It works
// only in the sandbox.
func (s *Service) SetDemoEmail(ctx context.Context, actor Actor, address string) error {
	if !s.Sandbox {
		return ErrNotSandbox
	}
	return Update(ctx, s.Store, actor.AccountID, func(acct *Account) ([]store.Change, error) {
		return s.changeEmail(Actor{}, acct, cmp.Or(acct.Email, address)), nil
	})
}

// changeEmail sets the address, and returns the activity entry if that is a change.
func (s *Service) changeEmail(actor Actor, acct *Account, address string) []store.Change {
	if acct.Email == address {
		return nil
	}
	change := activity.Changed("mail address", maskEmail(acct.Email), maskEmail(address))
	acct.Email = address
	return actor.Audit(s.Now(), acct.ID, "account.email_changed", "changed where approval codes go", change)
}

// maskEmail leaves enough for the owner to know an address. Viewers read the audit
// trail, and may not see the whole.
func maskEmail(address string) string {
	name, domain, ok := strings.Cut(address, "@")
	if !ok {
		return ""
	}
	first, _ := utf8.DecodeRuneInString(name)
	return string(first) + "…@" + domain
}
