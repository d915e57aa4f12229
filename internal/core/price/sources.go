package price

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bojanz/currency"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

const maxAnswerBytes = 16 << 10

// Source is a price service, and the origin at which to reach it.
type Source struct{ Name, Origin string }

// DefaultSources lists every service that Satchel can read.
func DefaultSources() []Source {
	return []Source{
		{"coinbase", "https://api.coinbase.com"}, {"kraken", "https://api.kraken.com"},
		{"mempool", "https://mempool.space"}, {"bitstamp", "https://www.bitstamp.net"},
	}
}

// Fetcher is the part of egress.Guard that prices use.
type Fetcher interface {
	FetchWithin(*http.Request, egress.Limits) (*egress.Response, error)
}

var (
	errNotListed  = errors.New("it does not list this currency")
	errUnreadable = errors.New("its answer holds no price of this currency")
)

// reading is a price as a source wrote it. unixTime is empty if the source gives none.
type reading struct{ price, unixTime json.Number }

func (s Source) format(code string) (path string, read func(body []byte, code string) (reading, error)) {
	switch s.Name {
	case "coinbase":
		return "/v2/prices/BTC-" + code + "/spot", readCoinbase
	case "kraken":
		return "/0/public/Ticker?pair=XBT" + code, readKraken
	case "mempool":
		return "/api/v1/prices", readMempool
	default:
		return "/api/v2/ticker/btc" + strings.ToLower(code) + "/", readBitstamp
	}
}

func readCoinbase(body []byte, code string) (reading, error) {
	var answer struct {
		Data struct {
			Amount         json.Number
			Base, Currency string
		}
	}
	if untrusted.Unmarshal(body, &answer) != nil || answer.Data.Base != "BTC" || answer.Data.Currency != code {
		return reading{}, errUnreadable
	}
	return reading{price: answer.Data.Amount}, nil
}

func readKraken(body []byte, code string) (reading, error) {
	var answer struct {
		Error  []string
		Result map[string]struct{ C []json.Number }
	}
	if untrusted.Unmarshal(body, &answer) != nil {
		return reading{}, errUnreadable
	}
	if slices.Contains(answer.Error, "EQuery:Unknown asset pair") {
		return reading{}, errNotListed
	}
	// Older pairs have a longer name than the one asked for.
	for _, pair := range []string{"XXBTZ" + code, "XBT" + code} {
		if last := answer.Result[pair].C; len(last) > 0 {
			return reading{price: last[0]}, nil
		}
	}
	return reading{}, errUnreadable
}

func readMempool(body []byte, code string) (reading, error) {
	var answer map[string]json.Number
	if untrusted.Unmarshal(body, &answer) != nil || answer["time"] == "" {
		return reading{}, errUnreadable
	}
	if answer[code] == "" {
		return reading{}, errNotListed
	}
	return reading{price: answer[code], unixTime: answer["time"]}, nil
}

func readBitstamp(body []byte, _ string) (reading, error) {
	var answer struct{ Last, Timestamp json.Number }
	if untrusted.Unmarshal(body, &answer) != nil {
		return reading{}, errUnreadable
	}
	return reading{price: answer.Last, unixTime: answer.Timestamp}, nil
}

// plainPrice leaves out signs and exponents, and bounds the work of arithmetic.
var plainPrice = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d{1,15}(\.\d{1,30})?$`) })

// ask gets the source's price. It is dated askedAt, unless the source says that it is older.
func (s Source) ask(ctx context.Context, fetcher Fetcher, code string, askedAt time.Time) (quote, error) {
	path, read := s.format(code)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.Origin+path, nil)
	if err != nil {
		return quote{}, err
	}
	response, err := fetcher.FetchWithin(request, egress.Limits{Bytes: maxAnswerBytes})
	switch {
	case err != nil:
		return quote{}, err
	case response.Status == http.StatusNotFound || response.Status == http.StatusBadRequest:
		return quote{}, errNotListed
	case response.Status != http.StatusOK:
		return quote{}, fmt.Errorf("it answered with status %d", response.Status)
	}
	got, err := read(response.Body, code)
	if err != nil {
		return quote{}, err
	}
	if !plainPrice().MatchString(got.price.String()) {
		return quote{}, errUnreadable
	}
	q := quote{Source: s.Name, At: askedAt}
	if q.Price, err = currency.NewAmount(got.price.String(), code); err != nil || !q.Price.IsPositive() {
		return quote{}, errUnreadable
	}
	if got.unixTime != "" {
		seconds, err := got.unixTime.Int64()
		if err != nil || seconds < 0 || seconds > askedAt.Add(MaxAge).Unix() {
			return quote{}, errors.New("its price has no believable time")
		}
		if seconds < askedAt.Unix() {
			q.At = time.Unix(seconds, 0).UTC()
		}
	}
	return q, nil
}
