package web

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// LimitExports lasts until the test ends, which must not run in parallel.
func LimitExports(t *testing.T, bytes int) {
	t.Helper()
	usual := maxExportBytes
	maxExportBytes = bytes
	t.Cleanup(func() { maxExportBytes = usual })
}

func TestFormReadsGroupedNumbersAndRefusesAmbiguousOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Int64Range(0, 999_999_999_999_999).Draw(t, "sats")
		separator := rapid.SampledFrom([]string{",", "", " ", "\u00a0", "\u202f"}).Draw(t, "separator")
		f := &form{Values: url.Values{"n": {" " + strings.ReplaceAll(page.Sats(want), ",", separator) + "\n"}}}
		if got := f.number("n", "It"); f.err != nil || *got != want {
			t.Fatalf("%q: %v", f.Get("n"), f.err)
		}
	})
	for _, ambiguous := range []string{"1.000", "1,5", "0,500", "1,0000", "1e3", "5k", "-1", "٣"} {
		if f := (&form{Values: url.Values{"n": {ambiguous}}}); f.number("n", "It") != nil || f.err == nil {
			t.Errorf("%q was taken", ambiguous)
		}
	}
}

func TestNoPartOfACSVCellStartsAFormula(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"=", "+", "-", "@", ";", "\t", "\r", "\n", " ", `"`, "\u202e", "a"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "pieces"), "")
		cell := textCell(text)
		if strings.ReplaceAll(cell, "'", "") != page.Text(text) {
			t.Fatalf("%q lost something: %q", text, cell)
		}
		for part := range strings.FieldsFuncSeq(cell, func(r rune) bool { return strings.ContainsRune(";\t\r\n", r) }) {
			if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@") == 0 {
				t.Fatalf("%q gave %q", text, cell)
			}
		}
	})
}

func TestBarsStackWithinTheChart(t *testing.T) {
	first := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	rapid.Check(t, func(t *rapid.T) {
		var spending []ledger.DaySpending
		var total msat.Amount
		apart := rapid.IntRange(1, 900).Draw(t, "days apart")
		for d := range 3 {
			for app := range rapid.IntRange(0, 8).Draw(t, "apps") {
				amount := msat.Amount(rapid.Int64Range(1, 1e10).Draw(t, "msats"))
				spending = append(spending, ledger.DaySpending{Day: first.AddDate(0, 0, d*apart), AppID: string(rune('a' + app)), Total: ledger.Total{Amount: amount, Fees: 7}})
				total += amount + 7
			}
		}
		c := newChart(spending, first, first.AddDate(0, 0, 2*apart))
		if c.Total.Cost() != total || c.Columns > maxColumns {
			t.Fatalf("the total is %d, want %d", c.Total.Cost(), total)
		}
		const slack = 1e-6
		for i, b := range c.Bars {
			restsOn := float64(chartHeight)
			if i+1 < len(c.Bars) && c.Bars[i+1].X == b.X {
				restsOn = c.Bars[i+1].Y
			}
			if gap := restsOn - b.Y - b.Height; b.Y < -slack || gap > slack || gap < -slack || b.App.Colour < 1 || b.App.Colour > chartColours {
				t.Fatalf("bar %d is %+v", i, b)
			}
		}
	})
}
