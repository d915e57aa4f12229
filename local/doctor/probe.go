package doctor

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/satchel-mcp/satchel/local/bridge/signin"
)

const maxAnswerBytes = 1 << 20

// probe makes the requests of the checks to one instance.
type probe struct {
	given  *url.URL
	origin string
	client *http.Client
}

func newProbe(address, caCertFile string) (*probe, error) {
	given, origin, err := signin.ParseAddress(address)
	if err != nil {
		return nil, err
	}
	transport, err := signin.Transport(caCertFile)
	return &probe{given: given, origin: origin, client: &http.Client{
		Transport: transport,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			next.URL.RawQuery = ""
			return problem{
				fmt.Sprintf("%s redirects to %s", via[0].URL.Path, next.URL),
				"Clients lose their token or their POST in a redirect. Use the final address, here and as the endpoint, or remove the redirect or sign-in page from the proxy.",
			}
		},
	}}, err
}

type reply struct {
	path   string
	status int
	header http.Header
	body   []byte
}

// request sends a GET, or with a body a POST. Headers are names and values in turn.
func (pr *probe) request(ctx context.Context, path, body string, headers ...string) (reply, error) {
	method := http.MethodGet
	if body != "" {
		method, headers = http.MethodPost, append(headers, "Content-Type", "application/json")
	}
	request, err := http.NewRequestWithContext(ctx, method, pr.origin+path, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := pr.client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return reply{path, response.StatusCode, response.Header, content}, err
}

func (a reply) unexpected(want string) problem {
	found := fmt.Sprintf("%s answered %d (%.100s), not %s", a.path, a.status, strings.TrimSpace(string(a.body)), want)
	switch {
	case a.status == http.StatusTooManyRequests:
		return problem{found, "A rate limit was reached. Wait a minute and check again."}
	case a.status >= http.StatusInternalServerError:
		return problem{found, "The instance is down or failing. Its log says why."}
	default:
		return problem{found, "Have the proxy or gateway pass every path to Satchel unchanged, with no prefix and no sign-in of its own. On API Gateway use the $default stage."}
	}
}
