package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

const (
	fetchTimeout     = 5 * time.Second
	maxDocumentBytes = 64 << 10
	minCacheTime     = 5 * time.Minute
	usualCacheTime   = time.Hour
	maxCacheTime     = 24 * time.Hour
)

// namesDocument includes http:, which the egress guard allows only for --allow-host.
func namesDocument(clientID string) bool {
	return strings.HasPrefix(clientID, "https://") || strings.HasPrefix(clientID, "http://")
}

// DocumentHost is the host that published the client's metadata document, or
// empty for a client that registered itself.
func (c Client) DocumentHost() string {
	u, err := url.Parse(c.ID)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}

// withdrawnError is the publisher's own word that the document is gone or has
// changed for the worse, as opposed to a failure to read it.
type withdrawnError string

func (e withdrawnError) Error() string { return string(e) }

// fromDocument serves a stale copy when the document cannot be read, since
// hosts often refuse requests that come from a data centre.
func (s *Service) fromDocument(ctx context.Context, clientID string, cached *store.Record[Client]) (Client, error) {
	c, now := &cached.Value, s.Now().UTC()
	if !cached.Exists() {
		if *c = s.unapproved.get(clientID); c.ID == "" {
			*c = knownDocuments[clientID]
		}
	}
	usable := len(c.RedirectURIs) > 0
	if usable && now.Before(c.RefetchAt) {
		return *c, nil
	}
	m, cacheTime, readErr := s.readDocument(ctx, clientID)
	_, withdrawn := errors.AsType[withdrawnError](readErr)
	switch {
	case readErr == nil:
		c.Name, c.RedirectURIs = m.name(), m.RedirectURIs
	case !usable:
		return Client{}, refuseDocument(readErr)
	case withdrawn:
		c.RedirectURIs = nil // The record stays, for its connections' refreshes.
	default:
		cacheTime = minCacheTime
	}
	c.ID, c.RefetchAt = clientID, now.Add(cacheTime)
	if !c.Connected {
		c.CreatedAt = now // Keeps the sweep away while someone consents.
	}
	if !cached.Exists() {
		s.unapproved.put(*c)
	} else if err := store.Save(ctx, s.Store, cached.Put()); err != nil && !errors.Is(err, store.ErrConflict) {
		return Client{}, err
	}
	if withdrawn {
		return Client{}, refuseDocument(readErr)
	}
	return *c, nil
}

func refuseDocument(why error) error {
	return fault.New(fault.InvalidArgument, "The app's client metadata document %v. In the app, choose to register automatically instead.", why)
}

// readDocument's errors complete the sentence "The document …".
func (s *Service) readDocument(ctx context.Context, clientID string) (Metadata, time.Duration, error) {
	answer, err := s.fetch(ctx, clientID)
	if err != nil {
		return Metadata{}, 0, err
	}
	var doc struct {
		ID string `json:"client_id"`
		Metadata
	}
	if answer.Cut != nil || untrusted.Unmarshal(answer.Body, &doc) != nil {
		return Metadata{}, 0, errors.New("is not a JSON object of at most 64 KiB")
	}
	doc.RedirectURIs = slices.DeleteFunc(doc.RedirectURIs, func(uri string) bool {
		_, err := DestinationOf(uri)
		return err != nil
	})
	switch {
	case doc.ID != clientID:
		return Metadata{}, 0, withdrawnError("has a client_id that is not its own URL")
	case len(doc.RedirectURIs) == 0:
		return Metadata{}, 0, withdrawnError("lists no redirect URI that can be used")
	case doc.Method != "" && doc.Method != MethodNone && !slices.Contains(doc.Methods, MethodNone):
		return Metadata{}, 0, withdrawnError(`does not allow the token endpoint authentication method "none"`)
	}
	return doc.Metadata, cacheTimeOf(answer.Header), nil
}

func (s *Service) fetch(ctx context.Context, clientID string) (*egress.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, clientID, nil)
	if err != nil || !plainASCII(clientID) || !validDocumentURL(request.URL) {
		return nil, errors.New("must be at a URL with a path, and with no user name, fragment or dot segments")
	}
	request.Header.Set("Accept", "application/json")
	answer, err := s.Egress.FetchWithin(request, egress.Limits{Bytes: maxDocumentBytes, Time: fetchTimeout, KeepStart: true})
	if err == nil && !errors.Is(answer.Cut, egress.ErrTooLong) {
		err = answer.Cut
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("could not be read (%s)", strings.TrimSuffix(fault.From(err).Message, "."))
	case answer.Status == http.StatusNotFound || answer.Status == http.StatusGone:
		return nil, withdrawnError("is not there")
	case answer.Status != http.StatusOK:
		return nil, fmt.Errorf("could not be read (%s answered with status %d)", request.URL.Host, answer.Status)
	case answer.URL.Host != request.URL.Host:
		// Otherwise an open redirect would let anyone borrow a trusted host's name.
		return nil, errors.New("redirects to another host")
	}
	return answer, nil
}

func validDocumentURL(u *url.URL) bool {
	segments := strings.Split(u.Path, "/")
	return len(u.String()) <= maxURIBytes && plainASCII(u.Host) && u.User == nil && u.Fragment == "" &&
		len(u.Path) > 1 && !slices.Contains(segments, ".") && !slices.Contains(segments, "..")
}

func cacheTimeOf(header http.Header) time.Duration {
	control := strings.ToLower(header.Get("Cache-Control"))
	if strings.Contains(control, "no-") {
		return minCacheTime
	}
	match := regexp.MustCompile(`\bmax-age=(\d{1,9})`).FindStringSubmatch(control)
	if match == nil {
		return usualCacheTime
	}
	seconds, _ := strconv.Atoi(match[1]) // At most nine digits.
	return min(max(time.Duration(seconds)*time.Second, minCacheTime), maxCacheTime)
}
