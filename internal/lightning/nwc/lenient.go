package nwc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

// Wallets disagree on the types of fields. One that cannot be read counts as
// absent, so that it never costs the rest of a reply, which may hold a preimage.

// text is a string, or empty for any other JSON value.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	var value string
	_ = json.Unmarshal(data, &value)
	*t = text(value)
	return nil
}

func (t text) lower() string { return strings.ToLower(string(t)) }

// brief redacts before it cuts, since part of a secret might not be recognised.
func (t text) brief() string { return fmt.Sprintf("%.500s", redact.Text(string(t))) }

// number is a JSON number, or one in quotes. A fraction is dropped.
type number struct {
	value   int64
	present bool
}

func (n *number) UnmarshalJSON(data []byte) error {
	digits := string(bytes.Trim(data, `"`))
	if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
		*n = number{whole, true}
	} else if approximate, err := strconv.ParseFloat(digits, 64); err == nil && math.Abs(approximate) < math.MaxInt64 {
		*n = number{int64(approximate), true}
	}
	return nil
}

// size ignores the sign, which some wallets use for money going out.
func (n number) size() *msat.Amount {
	amount := msat.Amount(max(n.value, -n.value))
	if !n.present || !amount.Valid() {
		return nil
	}
	return &amount
}

// time reads seconds since 1970, or the milliseconds that some wallets give.
func (n number) time() time.Time {
	const maxSeconds = 100_000_000_000
	switch {
	case n.value <= 0 || n.value >= 1000*maxSeconds:
		return time.Time{}
	case n.value >= maxSeconds:
		return time.UnixMilli(n.value).UTC()
	default:
		return time.Unix(n.value, 0).UTC()
	}
}

// maxReplyValues has room for a page of transactions with their metadata.
const maxReplyValues = 5000

// ParseReply reads the decrypted content of a reply. An error that says
// nothing, such as {}, is no error.
func ParseReply(content []byte) (Reply, error) {
	if untrusted.Values(content) > maxReplyValues {
		return Reply{}, fmt.Errorf("the reply has more than %d values", maxReplyValues)
	}
	var raw struct{ Result, Error json.RawMessage }
	if err := json.Unmarshal(content, &raw); err != nil {
		return Reply{}, err
	}
	var failure struct{ Code, Message text }
	if json.Unmarshal(raw.Error, &failure) != nil {
		_ = failure.Message.UnmarshalJSON(raw.Error)
	}
	reply := Reply{Result: raw.Result}
	if failure.Code != "" || failure.Message != "" {
		reply.Error = &WalletError{Code: failure.Code.brief(), Message: failure.Message.brief()}
	}
	return reply, nil
}
