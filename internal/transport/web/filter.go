package web

import (
	"maps"
	"slices"
	"time"
	_ "time/tzdata" // A Lambda has no zone files.

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// zone is the browser's time zone, which zone.js keeps in a cookie, or else UTC.
func (req *request) zone() *time.Location {
	if cookie, err := req.r.Cookie("zone"); err == nil && cookie.Value != "Local" {
		if zone, err := time.LoadLocation(cookie.Value); err == nil {
			return zone
		}
	}
	return time.UTC
}

// filterForm is the query of a list that can be narrowed to some of the owner's days.
type filterForm struct {
	*form
	path string
	// now is in the owner's zone.
	now time.Time
	// From is included and Until is not. Each is a midnight, or zero.
	From, Until time.Time
}

func (req *request) filterForm() *filterForm {
	f := &filterForm{form: &form{Values: req.r.URL.Query()}, path: req.r.URL.Path, now: req.site.Now().In(req.zone())}
	f.Del("cursor")
	f.From, f.Until = f.midnight("from", 0), f.midnight("until", 1)
	if !f.Until.IsZero() && !f.From.Before(f.Until) {
		f.reject("The last day is before the first.")
	}
	return f
}

// midnight reads a date, and returns the start of the day that is some days after it.
func (f *filterForm) midnight(name string, daysAfter int) time.Time {
	if f.Get(name) == "" {
		return time.Time{}
	}
	date, err := time.Parse(time.DateOnly, f.Get(name))
	if err != nil {
		f.reject("Dates are written as year, month and day, such as 2027-01-31.")
		return time.Time{}
	}
	return ledger.Midnight(date.Year(), date.Month(), date.Day()+daysAfter, f.now.Location())
}

// absorb keeps an error that the query caused, to be shown in the form, and returns any other.
func (f *filterForm) absorb(err error) error {
	if fault.Is(err, fault.InvalidArgument) {
		f.err, err = err, nil
	}
	return err
}

// Mistake says what is wrong with the query, if anything is.
func (f *filterForm) Mistake() string {
	if f.err == nil {
		return ""
	}
	return fault.From(f.err).ForPerson()
}

// Open reports whether the form holds more than the links to the periods show.
func (f *filterForm) Open() bool {
	for name := range f.Values {
		if name != "from" && f.Get(name) != "" {
			return true
		}
	}
	return f.err != nil || !slices.ContainsFunc(f.Periods(), func(period page.Link) bool { return period.Current })
}

// Zone names the zone that the days are in.
func (f *filterForm) Zone() string { return f.now.Location().String() }

// Span puts the chosen days in words.
func (f *filterForm) Span() string {
	const layout = "2 Jan 2006"
	first, last := f.From.Format(layout), f.Until.Add(-time.Second).Format(layout)
	switch {
	case f.From.IsZero() && f.Until.IsZero():
		return "so far"
	case f.From.IsZero():
		return "until " + last
	case f.Until.IsZero():
		return "since " + first
	case first == last:
		return "on " + first
	default:
		return "from " + first + " to " + last
	}
}

// With leads to the same list with one field changed.
func (f *filterForm) With(name, value string) page.Verbatim {
	query := maps.Clone(f.Values)
	query.Set(name, value)
	return page.Verbatim(f.path + "?" + query.Encode())
}

// Export leads to the same list as CSV.
func (f *filterForm) Export() page.Verbatim { return page.Verbatim(f.path + ".csv?" + f.Encode()) }

// Periods lead to the same list for today, this week from Monday, this month and all time.
func (f *filterForm) Periods() (links []page.Link) {
	for _, period := range [][2]string{
		{"Today", dateOf(f.now, f.now.Day())}, {"This week", dateOf(f.now, f.now.Day()-(int(f.now.Weekday())+6)%7)}, {"This month", dateOf(f.now, 1)}, {"All", ""},
	} {
		query := maps.Clone(f.Values)
		query.Set("from", period[1])
		query.Del("until")
		links = append(links, page.Link{Label: period[0], Path: f.path + "?" + query.Encode(), Current: f.Get("from") == period[1] && f.Get("until") == ""})
	}
	return links
}

// dateOf writes a day of now's month as a form does. It may be zero or less.
func dateOf(now time.Time, dayOfMonth int) string {
	return time.Date(now.Year(), now.Month(), dayOfMonth, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
}
