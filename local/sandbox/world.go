package sandbox

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/nip47"
	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/shop"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// OpeningBalance is what each of the sandbox's wallets starts with.
const OpeningBalance = 1_000_000 * msat.Sat

const (
	partition         = "sandbox"
	transactionPrefix = "transaction#"
	hubPrefix         = "hub#"
)

// World is the sandbox's network and what is on it.
type World struct {
	*simnet.Network
	Shop *shop.Shop
	// Wallets starts with the demo account's. The rest are for anyone to add.
	Wallets []Wallet

	storefront http.Handler
	demoPubkey string
	keys       seedRecord
	relay      *relay.Relay

	hubMu sync.Mutex
	// hubWallets are by the key of the app that the hub approved.
	hubWallets map[string]*simnet.Wallet
}

// Wallet is one of the sandbox's wallets.
type Wallet struct {
	*simnet.Wallet
	Name, ConnectionString string
}

// seedRecord is the record that every key of the sandbox is derived from. It is not
// sealed, since it guards no money.
type seedRecord struct {
	Seed string `json:"seed"`
}

func (o seedRecord) key(name string) *nostrkey.Secret {
	key, err := nostrkey.SecretFromBytes(sha256.Sum256([]byte(o.Seed + name)))
	if err != nil {
		return o.key(name + "'")
	}
	return key
}

func loadWorld(ctx context.Context, a *app.App, r *relay.Relay) (*World, error) {
	keys, err := loadSeed(ctx, a.Store)
	if err != nil {
		return nil, err
	}
	transactions := &transactionStore{store: a.Store, log: a.Log, versions: map[int]store.Version{}}
	history, err := transactions.load(ctx)
	if err != nil {
		return nil, err
	}

	w := &World{Network: simnet.New(simnet.Config{Now: a.Now, Save: transactions.save}), demoPubkey: keys.key("demo account").Public()}
	w.Shop = &shop.Shop{Origin: a.Config.Endpoint, Network: w.Network}
	w.storefront = w.Shop.Handler()
	add := func(name string, personality *simnet.Personality) {
		wallet := w.NewWallet(personality, OpeningBalance)
		service := nip47.Serve(wallet, keys.key(name+" service"), keys.key(name+" client"), r)
		w.Wallets = append(w.Wallets, Wallet{Wallet: wallet, Name: name, ConnectionString: service.ConnectionString(app.SandboxRelay)})
	}
	// Saved transactions name their wallet by position, and the hub's wallets follow these.
	add("Demo wallet", simnet.Standard)
	for _, personality := range simnet.Personalities {
		add(personality.Name, personality)
	}
	connections, err := store.Query[hubConnection](ctx, a.Store, store.Range{Partition: partition, Prefix: hubPrefix})
	if err != nil {
		return nil, err
	}
	w.keys, w.relay, w.hubWallets = keys, r, map[string]*simnet.Wallet{}
	for _, connection := range connections.Items {
		w.startHubWallet(connection.Value)
	}
	w.Restore(history)
	return w, nil
}

func loadSeed(ctx context.Context, s store.Store) (seedRecord, error) {
	record := store.At[seedRecord](store.Key{Partition: partition, Sort: "origin"})
	if err := store.Load(ctx, s, record); err != nil || record.Exists() {
		return record.Value, err
	}
	record.Value.Seed = rand.Text()
	return record.Value, store.Save(ctx, s, record.Put())
}

// transactionStore keeps the network's transactions in the instance's store, so that
// balances and what was paid outlast a restart or a crash.
type transactionStore struct {
	store    store.Store
	log      *slog.Logger
	versions map[int]store.Version
}

func (l *transactionStore) load(ctx context.Context) ([]simnet.Transaction, error) {
	saved, err := store.Query[simnet.Transaction](ctx, l.store, store.Range{Partition: partition, Prefix: transactionPrefix})
	history := make([]simnet.Transaction, len(saved.Items))
	for i, record := range saved.Items {
		history[i], l.versions[record.Value.ID] = record.Value, record.Version
	}
	return history, err
}

// save runs under the network's lock, and belongs to no request.
func (l *transactionStore) save(changed ...simnet.Transaction) {
	records, changes := make([]*store.Record[simnet.Transaction], len(changed)), make([]store.Change, len(changed))
	for i, tx := range changed {
		key := store.Key{Partition: partition, Sort: fmt.Sprintf("%s%012d", transactionPrefix, tx.ID)}
		records[i] = &store.Record[simnet.Transaction]{Key: key, Version: l.versions[tx.ID], Value: tx}
		changes[i] = records[i].Put()
	}
	if err := store.Save(context.Background(), l.store, changes...); err != nil {
		l.log.Error("the sandbox could not save a transaction, and will forget it when it stops", "error", err)
	}
	for _, record := range records {
		l.versions[record.Value.ID] = record.Version
	}
}
