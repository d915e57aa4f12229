package web

import (
	"slices"
	"time"
)

// expiryChoice is an option for when a connection expires. It counts from now,
// so the form does not need the browser's time zone.
type expiryChoice struct {
	Value, Label string
	After        time.Duration
}

var expiryChoices = []expiryChoice{
	{"never", "Never", 0},
	{"hour", "In an hour", time.Hour},
	{"day", "In a day", day},
	{"week", "In 7 days", 7 * day},
	{"month", "In 30 days", 30 * day},
	{"quarter", "In 90 days", 90 * day},
	{"year", "In a year", 365 * day},
}

func (e expiryChoice) from(now time.Time) time.Time {
	if e.After == 0 {
		return time.Time{}
	}
	return now.Add(e.After).UTC()
}

// readExpiry reads the field "ends". If that is empty, the end stays as it is.
func (f *form) readExpiry(present, now time.Time) time.Time {
	if i := slices.IndexFunc(expiryChoices, func(e expiryChoice) bool { return e.Value == f.Get("ends") }); i >= 0 {
		return expiryChoices[i].from(now)
	}
	if f.Get("ends") != "" {
		f.reject("Choose from the list when the connection ends.")
	}
	return present
}
