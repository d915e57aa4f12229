package web

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// form holds fields as they were typed, so that a page can show them again. Its
// methods keep the first error in err.
type form struct {
	url.Values
	err error
}

func newForm() *form { return &form{Values: url.Values{}} }

func (req *request) form() *form { return &form{Values: req.r.PostForm} }

// Ticked reports whether the checkbox with this name and value is ticked.
func (f *form) Ticked(name, value string) bool { return slices.Contains(f.Values[name], value) }

func (f *form) reject(format string, args ...any) {
	if f.err == nil {
		f.err = fault.New(fault.InvalidArgument, format, args...)
	}
}

// A point is refused: "1.000" is one to some people and a thousand to others.
var wholeNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d{1,16}|[1-9]\d{0,2}([,\p{Zs}]\d{3}){1,4})$`)
})

// number reads a whole number that may have its thousands grouped. It returns
// nil for an empty field. label begins the error message.
func (f *form) number(name, label string) *int64 {
	typed := strings.TrimSpace(f.Get(name))
	if typed == "" {
		return nil
	}
	if !wholeNumber().MatchString(typed) {
		f.reject("%s must be a whole number, such as 5,000.", label)
		return nil
	}
	var n int64
	for _, r := range typed {
		if r >= '0' && r <= '9' {
			n = n*10 + int64(r-'0')
		}
	}
	return &n
}

// limit reads a limit that services store as zero when there is none. A typed
// zero is refused, since it would be stored as "no limit".
func (f *form) limit(name, label string) int64 {
	n := f.number(name, label)
	if n == nil {
		return 0
	}
	if *n == 0 {
		f.reject("%s must be at least 1.", label)
	}
	return *n
}

func (f *form) setLimit(name string, n int64) {
	if n > 0 {
		f.Set(name, page.Sats(n))
	}
}

func (f *form) days() (from, until time.Time) { return f.daysIn(time.UTC) }

// daysIn reads the dates "from" and "until" as the midnights that begin
// the one and end the other. An empty date gives the zero time.
func (f *form) daysIn(zone *time.Location) (from, until time.Time) {
	from, until = f.date("from", zone), f.date("until", zone)
	if until.IsZero() {
		return from, until
	}
	if until.Before(from) {
		f.reject("The last day is before the first.")
	}
	return from, until.AddDate(0, 0, 1)
}

func (f *form) date(name string, zone *time.Location) time.Time {
	if f.Get(name) == "" {
		return time.Time{}
	}
	date, err := time.ParseInLocation(time.DateOnly, f.Get(name), zone)
	if err != nil {
		f.reject("Dates are written as year, month and day, such as 2027-01-31.")
	}
	return date
}
