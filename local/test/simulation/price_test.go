package simulation_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/local/test/pricetest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// prices gives each process its own, so that two calls can convert at different ones.
func (p *process) prices() *price.Service {
	prices := pricetest.New().Service(storetest.NewMemory())
	prices.Egress = p
	return prices
}

// FetchWithin is the price sources. A cent is about a sat, and now and then they are all down.
func (p *process) FetchWithin(r *http.Request, limits egress.Limits) (*egress.Response, error) {
	d := p.world.diceAt(time.Now().Truncate(time.Minute), "price", fmt.Sprint(p.instance))
	if d.percent(10) {
		return nil, errUnreachable
	}
	return pricetest.New(fmt.Sprint(900_000+d.IntN(100_000))).FetchWithin(r, limits)
}
