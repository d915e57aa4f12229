package web

import (
	"net/url"
	"slices"
	"strings"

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

// number reads a whole number that may have its thousands grouped. It returns
// nil for an empty field. label begins the error message.
func (f *form) number(name, label string) *int64 {
	typed := strings.TrimSpace(f.Get(name))
	if typed == "" {
		return nil
	}
	n, ok := page.ParseWhole(typed)
	if !ok {
		f.reject("%s must be a whole number, such as 5,000.", label)
		return nil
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
