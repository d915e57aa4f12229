package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/price"
)

func (a *App) wirePrices() *price.Service {
	sources, _ := a.Config.priceSources() // Checked has parsed them.
	return &price.Service{Store: a.Store, Egress: a.Egress, Limiter: a.Limiter, Log: a.Log, Now: a.Now, Sources: sources}
}

// priceSources are those given, or else the default set. A sandbox has none by default.
func (c Config) priceSources() (sources []price.Source, err error) {
	if len(c.PriceSource) == 0 && !c.Sandbox() {
		return price.DefaultSources(), nil
	}
	for _, setting := range c.PriceSource {
		name, address, _ := strings.Cut(setting, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		named := func(s price.Source) bool { return s.Name == name }
		if !slices.ContainsFunc(price.DefaultSources(), named) {
			return nil, errors.New("give NAME=URL, where NAME is coinbase, kraken, mempool or bitstamp")
		}
		if slices.ContainsFunc(sources, named) {
			return nil, fmt.Errorf("%s is given twice, and a source cannot confirm its own price", name)
		}
		origin, err := Origin(address)
		if err != nil {
			return nil, fmt.Errorf("give only the origin of %s, as in %[1]s=https://prices.example.com", name)
		}
		sources = append(sources, price.Source{Name: name, Origin: origin})
	}
	return sources, nil
}
