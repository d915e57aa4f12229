package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// Rig is an independent Nostr relay and NWC wallet. No money exists in it.
type Rig struct {
	// URI is the wallet's connection string.
	URI     string `json:"uri"`
	Relay   string `json:"relay"`
	Control string `json:"control"`
	// RelayHost is the host and port for --allow-host.
	RelayHost string `json:"-"`

	t T
}

// StartRig starts a rig for the rest of the test. Flags are the rig's own, such
// as "--encryption=nip04" or "--balance-sats=500". Its network is mainnet.
func StartRig(t T, flags ...string) *Rig {
	t.Helper()
	const exitWithInput = `--import=data:text/javascript,process.stdin.on('end',process.exit).resume()`
	line, stop, err := start(command(RigFolder(t), "node", append([]string{exitWithInput, "rig.js"}, flags...)...), "{")
	check(t, err)
	t.Cleanup(stop)
	rig := &Rig{t: t}
	check(t, json.Unmarshal([]byte(line), rig))
	rig.RelayHost = strings.TrimPrefix(rig.Relay, "ws://")
	return rig
}

// RigFolder returns a copy of the rig with its packages installed.
func RigFolder(t T) string {
	t.Helper()
	source := Shared(t, "rig")
	names, err := filepath.Glob(filepath.Join(source, "*.js*"))
	check(t, err)
	contents := make([]string, len(names))
	for i, name := range names {
		content, err := os.ReadFile(name)
		check(t, err)
		contents[i] = string(content)
	}
	return cached(t, "rig", contents, func(dir string) error {
		for i, name := range names {
			if err := os.WriteFile(filepath.Join(dir, filepath.Base(name)), []byte(contents[i]), 0o600); err != nil {
				return err
			}
		}
		return run(dir, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	})
}

// Order describes invoices to mint. The zero Order is one invoice with no amount.
type Order struct {
	AmountSats int64 `json:"amountSats"`
}

// Invoice is an invoice that the rig's wallet can pay.
type Invoice struct {
	Bolt11      string `json:"bolt11"`
	PaymentHash string `json:"paymentHash"`
	Preimage    string `json:"preimage"`
}

// Mint returns a new invoice.
func (r *Rig) Mint(order Order) Invoice {
	r.t.Helper()
	return r.MintMany(1, order)[0]
}

// MintMany returns count new invoices.
func (r *Rig) MintMany(count int, order Order) (invoices []Invoice) {
	r.t.Helper()
	r.call(http.MethodPost, "/mint", struct {
		Order
		Count int `json:"count"`
	}{order, count}, &invoices)
	return invoices
}

// Stats is what the rig has seen since it started or was reset.
type Stats struct {
	// Pays counts pay_invoice requests by payment hash, Requests all requests by
	// method, and Ciphers by encryption.
	Pays, Requests, Ciphers map[string]int
	BalanceMsats            int64
	Relay                   struct{ Connections, Subscriptions, Events, BadEvents int }
}

// Stats returns the rig's counts.
func (r *Rig) Stats() (stats Stats) {
	r.t.Helper()
	r.call(http.MethodGet, "/stats", nil, &stats)
	return stats
}

// Fault makes the wallet misbehave. The zero Fault is none.
type Fault struct {
	// Method is the method that it hits: pay_invoice if empty, or "*" for all.
	Method string `json:"method,omitempty"`
	// Times clears the fault after that many requests.
	Times int `json:"times,omitempty"`
	// DelayMs and Drop do the work at once, then answer late or never.
	DelayMs int  `json:"delayMs,omitempty"`
	Drop    bool `json:"drop,omitempty"`
	// ErrorCode is the answer. No funds move unless Outcome says so.
	ErrorCode string `json:"errorCode,omitempty"`
	// Outcome is what really happens: settled, pending or failed.
	Outcome     string `json:"outcome,omitempty"`
	FeeMsats    int64  `json:"feeMsats,omitempty"`
	BadPreimage bool   `json:"badPreimage,omitempty"`
	// AllowRepeat pays a hash again. Without it a repeat is counted and refused.
	AllowRepeat bool `json:"allowRepeat,omitempty"`
}

// Fault replaces the current fault.
func (r *Rig) Fault(fault Fault) {
	r.t.Helper()
	r.call(http.MethodPost, "/fault", fault, new(any))
}

// Resolve ends a pending payment, or pays an incoming invoice, with the state
// "settled" or "failed".
func (r *Rig) Resolve(paymentHash, state string) {
	r.t.Helper()
	r.call(http.MethodPost, "/resolve", map[string]string{"paymentHash": paymentHash, "state": state}, new(any))
}

// Kick cuts every client's connection to the relay.
func (r *Rig) Kick() {
	r.t.Helper()
	r.call(http.MethodPost, "/kick", nil, new(any))
}

// Reset clears the counts and the fault, and keeps the balance and the history.
func (r *Rig) Reset() {
	r.t.Helper()
	r.call(http.MethodPost, "/reset", nil, new(any))
}

func (r *Rig) call(method, path string, in, out any) {
	r.t.Helper()
	body, err := json.Marshal(in)
	check(r.t, err)
	request, err := http.NewRequestWithContext(context.Background(), method, r.Control+path, bytes.NewReader(body))
	check(r.t, err)
	request.Close = true // Node may be closing an idle connection just as it is reused.
	response, err := http.DefaultClient.Do(request)
	check(r.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the rig answered %s with %s", path, answer)
	}
	check(r.t, err)
	check(r.t, json.Unmarshal(answer, out))
}
