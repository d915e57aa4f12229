package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// Rules are read on every request, so their size is bounded.
const (
	maxAllowedPayees = 50
	maxPayeeLength   = 200
)

var (
	nodeKeyForm = regexp.MustCompile(`^(0[23][0-9a-f]{64})(@\S+)?$`)
	domainForm  = regexp.MustCompile(`^(?:https?://|@)?((?:[a-z0-9-]+\.)+[a-z0-9-]+|localhost)\.?(?::[0-9]+)?/?$`)
)

// Clean checks rules as an owner gave them and returns their stored form.
func (r Rules) Clean() (Rules, error) {
	if _, err := msat.FromSats(r.MaxPaymentSats); err != nil {
		return Rules{}, fault.New(fault.InvalidArgument, "The largest payment is out of range: %v.", err)
	}
	if r.ApproveAboveSats != nil {
		if _, err := msat.FromSats(*r.ApproveAboveSats); err != nil {
			return Rules{}, fault.New(fault.InvalidArgument, "The approval threshold is out of range: %v.", err)
		}
	}
	if r.MaxPaymentsPerHour < 0 {
		return Rules{}, fault.New(fault.InvalidArgument, "The number of payments an hour cannot be negative.")
	}

	var payees []string
	for _, text := range r.AllowedPayees {
		if pasted.Trim(text) == "" {
			continue
		}
		payee, err := cleanPayee(text)
		if err != nil {
			return Rules{}, err
		}
		if !slices.Contains(payees, payee) {
			payees = append(payees, payee)
		}
		if len(payees) > maxAllowedPayees {
			return Rules{}, fault.New(fault.InvalidArgument, "At most %d payees can be allowed. A domain covers all of its addresses.", maxAllowedPayees)
		}
	}
	if len(payees) == 0 && len(r.AllowedPayees) > 0 {
		return Rules{}, fault.New(fault.InvalidArgument, "Every allowed payee is blank. Name one, or remove the list to allow all.")
	}
	r.AllowedPayees = payees
	return r, nil
}

func cleanPayee(text string) (string, error) {
	payee, _ := pasted.Destination(strings.ToLower(text))
	if len(payee) <= maxPayeeLength {
		// A node is often copied with its network address, as key@host:port.
		if match := nodeKeyForm.FindStringSubmatch(payee); match != nil {
			return match[1], nil
		}
		// Payments normalise their payee with the same parser, so the two forms match.
		if target, err := lnurl.Parse(payee); err == nil && target.Name != "" {
			return target.String(), nil
		}
		if match := domainForm.FindStringSubmatch(payee); match != nil {
			return match[1], nil
		}
	}
	return "", fault.New(fault.InvalidArgument,
		"%.80q is not a lightning address (name@example.com), a domain (example.com, with no path or wildcard) or a node key (66 hex digits).", text).
		Plainly("%.80q cannot be an allowed payee. Write an address such as name@example.com, a domain such as example.com, or a node’s whole public key.", text)
}
