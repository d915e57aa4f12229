package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

type sample struct {
	Bolt11     string    `json:"bolt11"`
	AmountSats int64     `json:"amountSats,omitempty" minimum:"1"`
	Comment    string    `json:"comment,omitempty" maxLength:"5"`
	DryRun     bool      `json:"dryRun,omitempty"`
	Params     Arguments `json:"params,omitempty"`
}

var sampleSchema = operation(Operation{}, echo[sample]).InputSchema()

func bindSample(text string) (sample, error) {
	arguments, err := ParseArguments([]byte(text))
	if err != nil {
		return sample{}, err
	}
	return bind[sample](sampleSchema, arguments)
}

func TestArgumentsWithOneReadingAreTaken(t *testing.T) {
	for members, want := range map[string]sample{
		`"amountSats":500`:                 {AmountSats: 500},
		`"amountSats":"500"`:               {AmountSats: 500},
		`"amountSats":" 500 "`:             {AmountSats: 500},
		`"amountSats":500.0`:               {AmountSats: 500},
		`"amountSats":5e2`:                 {AmountSats: 500},
		`"amountSats":9007199254740993`:    {AmountSats: 9007199254740993},
		`"amountSats":null,"comment":null`: {},
		`"dryRun":"true"`:                  {DryRun: true},
		`"dryRun":"False"`:                 {},
		`"comment":"ééééé"`:                {Comment: "ééééé"},
		`"params":"{\"a\":\"b\"}"`:         {Params: Arguments{"a": "b"}},
	} {
		want.Bolt11 = "x"
		got, err := bindSample(`{"bolt11":"x",` + members + `}`)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, difference %s", members, err, diff)
		}
	}
}

func TestOtherArgumentsAreRefusedByName(t *testing.T) {
	for members, named := range map[string]string{
		`"dry_run":true`:                        "dry_run",
		`"dry_run":null`:                        "dry_run",
		`"dryrun":true`:                         "dryrun",
		`"dryRun":"yes"`:                        "dryRun",
		`"dryRun":1`:                            "dryRun",
		`"dryRun":""`:                           "dryRun",
		`"amountSats":1.5`:                      "amountSats",
		`"amountSats":500.00000000000000000001`: "amountSats",
		`"amountSats":"1,000"`:                  "amountSats",
		`"amountSats":"1.000"`:                  "amountSats",
		`"amountSats":"1e3"`:                    "amountSats",
		`"amountSats":"0x10"`:                   "amountSats",
		`"amountSats":"500 sats"`:               "amountSats",
		`"amountSats":""`:                       "amountSats",
		`"amountSats":true`:                     "amountSats",
		`"amountSats":[500]`:                    "amountSats",
		`"amountSats":0`:                        "amountSats",
		`"amountSats":-5`:                       "amountSats",
		`"amountSats":18446744073709551617`:     "amountSats",
		`"amountSats":1e999999999`:              "amountSats",
		`"comment":"123456"`:                    "comment",
		`"comment":{"a":1}`:                     "comment",
		`"params":"[]"`:                         "params",
		`"bolt11":null`:                         "bolt11",
		`"bolt11":7`:                            "bolt11",
	} {
		_, err := bindSample(`{"bolt11":"x",` + members + `}`)
		if !fault.Is(err, fault.InvalidArgument) || !strings.Contains(err.Error(), `"`+named+`"`) {
			t.Errorf("%s: got %v, want INVALID_ARGUMENT naming %s", members, err, named)
		}
	}
}

func TestOnlyOneObjectIsArguments(t *testing.T) {
	deep := `{"bolt11":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + "}"
	for _, text := range []string{`[]`, `"x"`, `7`, `{`, `{"bolt11":"x"} {"dryRun":true}`, `{"bolt11":"x"}}`, `bolt11=x`, deep} {
		if _, err := bindSample(text); !fault.Is(err, fault.InvalidArgument) {
			t.Errorf("%.40s: got %v, want INVALID_ARGUMENT", text, err)
		}
	}
}

func TestARefusalRepeatsNeitherALongNameNorPartOfASecret(t *testing.T) {
	_, err := bindSample(`{"` + strings.Repeat("x", 50) + "nsec1" + strings.Repeat("q", 58) + strings.Repeat(" y", 1000) + `":1}`)
	if message := fault.From(err).Message; len(message) > 200 || strings.Contains(message, "qq") {
		t.Errorf("got %s", message)
	}
}

func TestAmountsArriveExactlyOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		amount := rapid.Int64Min(1).Draw(t, "amount")
		form := rapid.SampledFrom([]string{`%d`, `"%d"`, `%d.000`, `%d0e-1`}).Draw(t, "form")
		got, err := bindSample(`{"bolt11":"x","amountSats":` + fmt.Sprintf(form, amount) + `}`)
		if err != nil || got.AmountSats != amount {
			t.Fatalf("got %d, %v", got.AmountSats, err)
		}
		fraction := rapid.StringMatching(`[0-9]{0,30}[1-9]`).Draw(t, "fraction")
		if got, err := bindSample(fmt.Sprintf(`{"bolt11":"x","amountSats":%d.%s}`, amount, fraction)); err == nil {
			t.Fatalf("a fraction was read as %d", got.AmountSats)
		}
	})
}
