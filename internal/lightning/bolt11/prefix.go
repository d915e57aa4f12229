package bolt11

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// Longer prefixes come first, since they begin with the shorter ones.
var prefixes = [...]struct {
	text    string
	network Network
}{{"lnbcrt", Regtest}, {"lnbc", Mainnet}, {"lntbs", Signet}, {"lntb", Testnet}}

// units are the multipliers that are whole millisats, largest first. The last
// one, "p", is a tenth of a millisat.
var units = [...]struct {
	suffix string
	size   msat.Amount
}{{"", 100_000_000_000}, {"m", 100_000_000}, {"u", 100_000}, {"n", 100}}

func cutNetwork(text string) (Network, string, bool) {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(text, prefix.text); ok {
			return prefix.network, rest, true
		}
	}
	return "", "", false
}

func parseAmount(text string) (msat.Amount, error) {
	if text == "" {
		return 0, nil
	}
	digits := strings.TrimRight(text, "abcdefghijklmnopqrstuvwxyz")
	suffix := text[len(digits):]
	if digits == "" || digits[0] == '0' || strings.Trim(digits, "0123456789") != "" {
		return 0, invalid("The invoice's amount is not a positive whole number.")
	}
	var size msat.Amount
	for _, unit := range units {
		if unit.suffix == suffix {
			size = unit.size
		}
	}
	if suffix == "p" {
		var whole bool
		if digits, whole = strings.CutSuffix(digits, "0"); !whole {
			return 0, invalid("The invoice's amount is not a whole number of millisats.")
		}
		size = 1
	}
	if size == 0 {
		return 0, invalid("The invoice's amount has an unknown multiplier.")
	}
	count, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || msat.Amount(count) > msat.Max/size {
		return 0, invalid("The invoice's amount is more than all the bitcoin there is.")
	}
	return msat.Amount(count) * size, nil
}

func formatPrefix(network Network, amount msat.Amount) (string, error) {
	if !amount.Valid() {
		return "", fmt.Errorf("bolt11: %d millisats is not a valid amount", amount)
	}
	for _, prefix := range prefixes {
		if prefix.network == network {
			return prefix.text + formatAmount(amount), nil
		}
	}
	return "", fmt.Errorf("bolt11: unknown network %q", network)
}

func formatAmount(amount msat.Amount) string {
	if amount == 0 {
		return ""
	}
	for _, unit := range units {
		if amount%unit.size == 0 {
			return strconv.FormatInt(int64(amount/unit.size), 10) + unit.suffix
		}
	}
	return strconv.FormatInt(int64(amount), 10) + "0p"
}
