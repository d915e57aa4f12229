package web

import (
	"net/url"
	"time"
	_ "time/tzdata" // A Lambda has no zone files.

	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// zone is the browser's time zone, which receive.js keeps in a cookie, or else UTC.
func (req *request) zone() *time.Location {
	if cookie, err := req.r.Cookie("zone"); err == nil && cookie.Value != "Local" {
		if zone, err := time.LoadLocation(cookie.Value); err == nil {
			return zone
		}
	}
	return time.UTC
}

// period is a range of days that ends today.
type period struct {
	Name string
	From time.Time
}

func sinceDay(name string, now time.Time, dayOfMonth int) period {
	return period{name, time.Date(now.Year(), now.Month(), dayOfMonth, 0, 0, 0, 0, now.Location())}
}

func thisMonth(now time.Time) period { return sinceDay("This month", now, 1) }

// periods are today, this week from Monday, and this month, in now's zone.
func periods(now time.Time) []period {
	return []period{sinceDay("Today", now, now.Day()), sinceDay("This week", now, now.Day()-(int(now.Weekday())+6)%7), thisMonth(now)}
}

// periodLinks lead to the same filter over each of the periods.
func periodLinks(path string, filter url.Values, now time.Time) (links []page.Link) {
	for _, p := range periods(now) {
		query, _ := url.ParseQuery(filter.Encode()) // A copy.
		query.Set("from", p.From.Format(time.DateOnly))
		query.Del("until")
		links = append(links, page.Link{Label: p.Name, Path: path + "?" + query.Encode()})
	}
	return links
}
