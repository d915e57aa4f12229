package policy_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

var nodeKey = "02" + strings.Repeat("ab", 32)

func TestCleanReadsPayeesAsPeoplePasteThem(t *testing.T) {
	pasted := []string{
		" Lightning:Shop@Example.com\r", "shop@example.com", "", "https://API.example.com/", "@example.org",
		strings.ToUpper(nodeKey) + "@node.example:9735", "tips@localhost:8080",
	}
	want := []string{"shop@example.com", "api.example.com", "example.org", nodeKey, "tips@localhost:8080"}

	got, err := policy.Rules{AllowedPayees: pasted}.Clean()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got.AllowedPayees); diff != "" {
		t.Error(diff)
	}
}

func TestAllowedAddressesAreNormalisedLikePayees(t *testing.T) {
	for _, text := range []string{
		"shop@example.com.", "shop@example.com:443", "⚡ Shop@example.com", "<shop@example.com>", "\u200bshop@example.com",
		"mailto:shop@example.com", "lightning://shop@example.com", lnurl.Encode("https://example.com/.well-known/lnurlp/shop"),
	} {
		target, err := lnurl.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		rules, err := policy.Rules{AllowedPayees: []string{text}}.Clean()
		if diff := cmp.Diff([]string{target.String()}, rules.AllowedPayees); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestCleanNamesTheInvalidRule(t *testing.T) {
	for cause, rules := range map[string]policy.Rules{
		"largest payment":    {MaxPaymentSats: -1},
		"approval threshold": {ApproveAboveSats: new(int64(-5))},
		"an hour":            {MaxPaymentsPerHour: -1},
		"*.example.com":      {AllowedPayees: []string{"*.example.com"}},
		"blank":              {AllowedPayees: []string{"", " "}},
		"example.com/shop":   {AllowedPayees: []string{"example.com/shop"}},
		nodeKey[:65]:         {AllowedPayees: []string{nodeKey[:65]}},
	} {
		_, err := rules.Clean()
		if !fault.Is(err, fault.InvalidArgument) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v: got %v, want an error that names %q", rules, err, cause)
		}
	}
}

func TestAFractionOfASatCountsAgainstLimits(t *testing.T) {
	rules := policy.Rules{MaxPaymentSats: 10, ApproveAboveSats: new(int64(10))}
	if rules.Permit(policy.Payment{Amount: 10_000}, "wallet") != nil || rules.NeedsApproval(10_000) {
		t.Error("10 sats was stopped by limits of 10")
	}
	if rules.Permit(policy.Payment{Amount: 10_001}, "wallet") == nil || !rules.NeedsApproval(10_001) {
		t.Error("10.001 sats passed limits of 10")
	}
}

// Loosens decides whether a change needs a fresh sign-in, so it must agree
// with what the rules really let through.
func TestLoosensIsTrueExactlyWhenSomePaymentIsNewlyAllowed(t *testing.T) {
	payees := []string{"a.example", "b.example", "c.example"}
	rules := rapid.Custom(func(t *rapid.T) policy.Rules {
		return policy.Rules{
			MaxPaymentSats:     rapid.Int64Range(0, 3).Draw(t, "max"),
			MaxPaymentsPerHour: rapid.IntRange(0, 2).Draw(t, "hourly"),
			AllowedPayees:      rapid.SliceOfN(rapid.SampledFrom(payees[:2]), 0, 2).Draw(t, "payees"),
			ApproveAboveSats:   rapid.Ptr(rapid.Int64Range(0, 3), true).Draw(t, "approve"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		old, next := rules.Draw(t, "old"), rules.Draw(t, "next")
		gains := false
		for amount := msat.Sat; amount <= 4*msat.Sat; amount += msat.Sat {
			gains = gains || old.NeedsApproval(amount) && !next.NeedsApproval(amount)
			for _, payee := range payees {
				for started := range 3 {
					p := policy.Payment{Amount: amount, Payee: []string{payee}, StartedLastHour: started}
					gains = gains || old.Permit(p, "") != nil && next.Permit(p, "") == nil
				}
			}
		}
		if got := next.Loosens(old); got != gains {
			t.Fatalf("Loosens = %v, but a payment gains: %v", got, gains)
		}
	})
}
