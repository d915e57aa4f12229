package client

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const cachedDocuments = 32

// documentCache keeps the latest documents in memory, since anyone can name one.
type documentCache struct {
	mu      sync.Mutex
	clients *simplelru.LRU[string, Client]
}

// get returns the zero Client if there is none.
func (d *documentCache) get(clientID string) (c Client) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.clients != nil {
		c, _ = d.clients.Get(clientID)
	}
	return c
}

func (d *documentCache) put(c Client) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.clients == nil {
		d.clients, _ = simplelru.NewLRU[string, Client](cachedDocuments, nil) // Fails only for a size below one.
	}
	d.clients.Add(c.ID, c)
}
