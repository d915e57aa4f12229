package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

const (
	day = 24 * time.Hour
	// chartColours is the number of series classes in the style sheet. Apps
	// that spent less share the last.
	chartColours = 6
	// A chart's drawing is one unit wide for each day, and this many high.
	chartHeight = 100
)

// chart is spending by day and app, laid out as stacked bars.
type chart struct {
	First, Last time.Time
	Days        int
	// TopSats is the round number at the top of the scale.
	TopSats int64
	Bars    []bar
	// Apps are in order of spending, most first.
	Apps  []*appTotal
	Total appTotal
}

type appTotal struct {
	AppID, Name      string
	Colour, Payments int
	Amount, Fees     msat.Amount
}

type bar struct {
	ledger.DaySpending
	Colour, X int
	Y, Height float64
}

// Cost is the amount with its fees.
func (t appTotal) Cost() msat.Amount { return t.Amount.Plus(t.Fees) }

// Cost is the amount with its fees.
func (b bar) Cost() msat.Amount { return b.Amount.Plus(b.Fees) }

func (t *appTotal) add(spent ledger.DaySpending) {
	t.Payments += spent.Payments
	t.Amount, t.Fees = t.Amount.Plus(spent.Amount), t.Fees.Plus(spent.Fees)
}

// byApp gives each app its present name, and one row a day however often it has reconnected.
func byApp(spending []ledger.DaySpending, apps connection.Apps) (merged []ledger.DaySpending) {
	type appDay struct {
		appID string
		day   int64
	}
	rows := map[appDay]int{}
	for _, spent := range spending {
		spent.AppID, spent.AppName = apps.AppID(spent.AppID), apps.Name(spent.AppID, spent.AppName)
		key := appDay{spent.AppID, spent.Day.Unix()}
		if i, seen := rows[key]; seen {
			row := &merged[i]
			row.Payments, row.Amount, row.Fees = row.Payments+spent.Payments, row.Amount.Plus(spent.Amount), row.Fees.Plus(spent.Fees)
		} else {
			rows[key], merged = len(merged), append(merged, spent)
		}
	}
	return merged
}

func newChart(spending []ledger.DaySpending, first, last time.Time) chart {
	c := chart{First: first, Last: last, Days: int(last.Sub(first)/day) + 1}
	apps := map[string]*appTotal{}
	stacked := make([]msat.Amount, c.Days)
	for _, spent := range spending {
		if apps[spent.AppID] == nil {
			apps[spent.AppID] = &appTotal{AppID: spent.AppID, Name: spent.AppName}
			c.Apps = append(c.Apps, apps[spent.AppID])
		}
		apps[spent.AppID].add(spent)
		c.Total.add(spent)
		b := bar{DaySpending: spent, X: int(spent.Day.Sub(first) / day)}
		stacked[b.X] = stacked[b.X].Plus(b.Cost())
		c.Bars = append(c.Bars, b)
	}
	slices.SortStableFunc(c.Apps, func(a, b *appTotal) int { return cmp.Compare(b.Cost(), a.Cost()) })
	for rank, app := range c.Apps {
		app.Colour = min(rank+1, chartColours)
	}

	c.TopSats = roundUp(slices.Max(stacked).SatsUp())
	scale := chartHeight / (float64(c.TopSats) * float64(msat.Sat))
	for i := range c.Bars {
		b := &c.Bars[i]
		b.Colour = apps[b.AppID].Colour
		b.Y, b.Height = chartHeight-float64(stacked[b.X])*scale, float64(b.Cost())*scale
		stacked[b.X] = stacked[b.X].Minus(b.Cost())
	}
	return c
}

// roundUp returns the least number with one significant digit that is at least n, and at least 1.
func roundUp(n int64) int64 {
	step := int64(1)
	for n > 10*step {
		step *= 10
	}
	return max((n+step-1)/step*step, 1)
}
