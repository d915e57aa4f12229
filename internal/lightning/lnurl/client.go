package lnurl

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// requestTimeout leaves time to pay after the two requests that an invoice takes.
const requestTimeout = 10 * time.Second

// Client talks to LNURL servers.
type Client struct{ Egress *egress.Guard }

// Minted is a payee's invoice, and what came with it.
type Minted struct {
	Invoice *bolt11.Invoice
	// VerifyURL (LUD-21) and SuccessAction may be missing.
	VerifyURL     string
	SuccessAction *SuccessAction
	// FixedPrice means that the payee took only this amount.
	FixedPrice bool
}

// Invoice gets an invoice for exactly amount. For a payee with one fixed price,
// amount may be zero or that price rounded up to a sat.
// The description hash is not checked: LUD-06 no longer asks for it, and large
// providers do not set it. Network and expiry are the caller's to check.
func (c *Client) Invoice(ctx context.Context, target Target, amount msat.Amount, comment string) (Minted, error) {
	location, err := c.locate(target)
	if err != nil {
		return Minted{}, err
	}
	terms, err := c.get(ctx, location)
	if err != nil {
		return Minted{}, err
	}
	// Rules on payees go by the target's domain, and any link on it could be an
	// open redirect. Only the domain's owner can make an address redirect.
	if target.Name == "" && site(terms.from) != site(&target.url) {
		return Minted{}, invalid("This LNURL at %s redirects to %s, which is another payee. Ask for that payee's own address or LNURL, and pay it directly.", target.Domain(), terms.from.Hostname())
	}
	least, most := msat.Amount(terms.number("minSendable")), msat.Amount(terms.number("maxSendable"))
	fixedPrice := least > 0 && least == most
	if fixedPrice && (amount == 0 || amount == msat.Amount(least.SatsUp())*msat.Sat) {
		amount = least
	}
	callback, err := terms.callback(amount, comment)
	if err != nil {
		return Minted{}, err
	}
	answered, err := c.get(ctx, callback)
	if err != nil {
		return Minted{}, err
	}
	minted, err := answered.invoice(amount)
	minted.FixedPrice = fixedPrice
	return minted, err
}

// Verification is what a LUD-21 URL says. The preimage is unchecked.
type Verification struct {
	Settled  bool
	Preimage string
}

// Verify asks the payee's server whether an invoice was paid.
func (c *Client) Verify(ctx context.Context, verifyURL string) (Verification, error) {
	a, err := c.get(ctx, verifyURL)
	if err != nil {
		return Verification{}, err
	}
	settled, ok := a.fields["settled"].(bool)
	if !ok {
		return Verification{}, a.failure("settled")
	}
	return Verification{Settled: settled, Preimage: strings.ToLower(a.text("preimage"))}, nil
}

func site(u *url.URL) string { return strings.TrimPrefix(strings.ToLower(u.Hostname()), "www.") }

func (c *Client) locate(target Target) (string, error) {
	if !target.schemeImplied {
		return target.url.String(), nil
	}
	plain := target.url
	plain.Scheme = "http"
	switch {
	case c.Egress.Exempt(&plain):
		return plain.String(), nil
	case target.Name != "" && target.url.Port() != "":
		return "", invalid("A lightning address has no port, unless the operator allows its host with --allow-host.")
	default:
		return target.url.String(), nil
	}
}

func (c *Client) get(ctx context.Context, location string) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return answer{}, fault.New(fault.UpstreamFailed, "The payee's server named a URL that is not valid.")
	}
	request.Header.Set("Accept", "application/json")
	response, err := c.Egress.Fetch(request)
	if err != nil {
		return answer{}, err
	}
	return readAnswer(response)
}

// callback checks a payment against a pay request, and returns where to ask for
// its invoice.
func (a answer) callback(amount msat.Amount, comment string) (string, error) {
	if tag := a.text("tag"); tag != "" && !strings.EqualFold(tag, "payRequest") {
		return "", errNotForPaying()
	}
	link := a.link("callback")
	if link == nil {
		return "", a.failure("a callback URL to ask for an invoice")
	}
	if required := a.requiredPayerData(); len(required) > 0 {
		return "", invalid("This payee requires payer data (LUD-18: %.100q), which Satchel does not send. "+
			"Ask the payee for a BOLT11 invoice, or for an address that needs none.", strings.Join(required, ", "))
	}
	if amount == 0 {
		return "", invalid("amountSats is required, since this payee has no fixed price.")
	}
	if least := msat.Amount(a.number("minSendable")); amount < least {
		return "", invalid("This payee takes no less than %d sats.", least.SatsUp())
	}
	if most := msat.Amount(a.number("maxSendable")); most > 0 && amount > most {
		return "", invalid("This payee takes no more than %d sats.", most.SatsDown())
	}
	// The callback's own query stays as it is written, since it may be signed.
	if link.RawQuery != "" {
		link.RawQuery += "&"
	}
	link.RawQuery += "amount=" + strconv.FormatInt(int64(amount), 10)
	// A comment may be an order's number, so it is never cut or dropped.
	switch allowed := a.number("commentAllowed"); {
	case comment == "":
	case allowed == 0:
		return "", invalid("This payee takes no comment. Ask again without one.")
	case int64(utf8.RuneCountInString(comment)) > allowed:
		return "", invalid("This payee takes a comment of at most %d characters.", allowed)
	default:
		link.RawQuery += "&comment=" + strings.ReplaceAll(url.QueryEscape(comment), "+", "%20")
	}
	return link.String(), nil
}

func (a answer) requiredPayerData() (kinds []string) {
	wanted, _ := a.fields["payerData"].(map[string]any)
	for kind, terms := range wanted {
		if terms, _ := terms.(map[string]any); terms["mandatory"] == true {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}

func (a answer) invoice(amount msat.Amount) (Minted, error) {
	if a.text("pr") == "" {
		return Minted{}, a.failure("an invoice (pr)")
	}
	invoice, err := bolt11.Decode(a.text("pr"))
	if err != nil {
		return Minted{}, fault.New(fault.UpstreamFailed, "%s returned an invoice that is not valid. %s", a.from.Host, fault.From(err).Message)
	}
	if invoice.Amount != amount {
		return Minted{}, fault.New(fault.UpstreamFailed, "%s returned an invoice for %d millisats, not for the %d that were asked.", a.from.Host, invoice.Amount, amount)
	}
	minted := Minted{Invoice: invoice}
	if verify := a.link("verify"); verify != nil {
		minted.VerifyURL = verify.String()
	}
	minted.SuccessAction, err = a.successAction()
	return minted, err
}
