package egress

import (
	"net/url"
	"regexp"
	"strings"
	"sync"
)

var urlEscape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%[0-9A-Fa-f]{2}`) })

// Normalize gives one text for the spellings of a URL that a server takes for the
// same (RFC 3986, 6.2). It is for comparing URLs. Other text is returned as it is.
func Normalize(link string) string {
	u, err := url.Parse(urlEscape().ReplaceAllStringFunc(link, func(escape string) string {
		if plain, _ := url.PathUnescape(escape); url.QueryEscape(plain) == plain {
			return plain
		}
		return strings.ToUpper(escape)
	}))
	if err != nil || u.Host == "" {
		return link
	}
	u = new(url.URL).ResolveReference(u) // This removes dot segments.
	if u.Scheme == "https" {
		u.Host = strings.TrimSuffix(u.Host, ":443")
	}
	u.Host, u.ForceQuery = strings.Replace(strings.TrimSuffix(strings.ToLower(u.Host), "."), ".:", ":", 1), false
	if u.Path == "" {
		u.Path = "/"
	}
	return u.String()
}
