package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

const (
	day = 24 * time.Hour
	// chartColours is the number of series classes in the style sheet. Apps
	// that spent less share the last.
	chartColours = 6
	// A chart's drawing is one unit wide for each column, and this many high.
	chartHeight = 100
	// maxColumns fit a phone. Past that many days, a column is one or more weeks.
	maxColumns = 100
)

// chart is spending by time and app, laid out as stacked bars.
type chart struct {
	First, Last time.Time
	// Each of the Columns is DaysEach days wide.
	Columns, DaysEach int
	// TopSats is the round number at the top of the scale.
	TopSats int64
	Bars    []*bar
	// Apps are in order of spending, most first.
	Apps  []*appTotal
	Total ledger.Total
}

type appTotal struct {
	ledger.Total
	AppID, Name string
	Colour      int
}

type bar struct {
	ledger.Total
	App *appTotal
	// Day is the first of its column.
	Day       time.Time
	X         int
	Y, Height float64
}

// daysBetween counts calendar days, whose length changes with the clocks.
func daysBetween(first, last time.Time) int {
	number := func(t time.Time) int64 {
		return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC).Unix() / int64(day/time.Second)
	}
	return int(number(last) - number(first))
}

// chartDays are the filter's days up to today. Without a first day, or with one over a year
// back, they begin with the first payment, or a month back if that is earlier.
func chartDays(f *filterForm, spending []ledger.DaySpending) (first, last time.Time) {
	first, last = f.From, f.now
	if !f.Until.IsZero() && f.Until.Before(last) {
		last = f.Until.Add(-time.Second)
	}
	if first.IsZero() || daysBetween(first, last) > 366 {
		first = ledger.Midnight(last.Year(), last.Month(), last.Day()-29, last.Location())
	}
	days := []time.Time{first, last}
	for _, spent := range spending {
		days = append(days, spent.Day)
	}
	return slices.MinFunc(days, time.Time.Compare), slices.MaxFunc(days, time.Time.Compare)
}

// newChart takes spending that is in order of day, from first to last.
func newChart(spending []ledger.DaySpending, first, last time.Time) chart {
	c := chart{First: first, Last: last, DaysEach: 1}
	days := daysBetween(first, last) + 1
	if days > maxColumns {
		c.DaysEach = 7 * ((days-1)/(7*maxColumns) + 1)
	}
	c.Columns = (days-1)/c.DaysEach + 1

	type place struct {
		appID string
		x     int
	}
	apps, bars, stacked := map[string]*appTotal{}, map[place]*bar{}, make([]msat.Amount, c.Columns)
	for _, spent := range spending {
		at := place{spent.AppID, daysBetween(first, spent.Day) / c.DaysEach}
		if apps[at.appID] == nil {
			apps[at.appID] = &appTotal{AppID: spent.AppID, Name: spent.AppName}
			c.Apps = append(c.Apps, apps[at.appID])
		}
		if bars[at] == nil {
			bars[at] = &bar{App: apps[at.appID], X: at.x, Day: ledger.Midnight(first.Year(), first.Month(), first.Day()+at.x*c.DaysEach, first.Location())}
			c.Bars = append(c.Bars, bars[at])
		}
		b := bars[at]
		b.Total, b.App.Total, c.Total = b.Plus(spent.Total), b.App.Plus(spent.Total), c.Total.Plus(spent.Total)
		stacked[at.x] = stacked[at.x].Plus(spent.Cost())
	}
	slices.SortStableFunc(c.Apps, func(a, b *appTotal) int { return cmp.Compare(b.Cost(), a.Cost()) })
	for rank, app := range c.Apps {
		app.Colour = min(rank+1, chartColours)
	}

	c.TopSats = roundUp(slices.Max(stacked).SatsUp())
	scale := chartHeight / (float64(c.TopSats) * float64(msat.Sat))
	for _, b := range c.Bars {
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
