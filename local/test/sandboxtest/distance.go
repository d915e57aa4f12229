package sandboxtest

import (
	"net"
	"sync"
	"testing"
	"time"
)

// Distance is a TCP proxy that puts a server far away. A benchmark gives it a
// delay, and a test counts round trips by letting answers through in steps.
type Distance struct {
	// Host is the address to dial in place of the server's.
	Host string

	mu      sync.Mutex
	changed *sync.Cond
	delay   time.Duration
	// In steps, whatever a client writes makes held true again.
	inSteps, held bool
	// waiting counts the connections whose answer is held.
	waiting int
}

// NewDistance starts a proxy to host, with no delay.
func NewDistance(t testing.TB, host string) *Distance {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	d := &Distance{Host: listener.Addr().String()}
	d.changed = sync.NewCond(&d.mu)
	t.Cleanup(func() {
		_ = listener.Close()
		d.Release()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(t.Context(), "tcp", host)
			if err != nil {
				_ = client.Close()
				continue
			}
			go d.pass(client, server, func() { d.change(func() { d.held = d.inSteps }) })
			go d.pass(server, client, d.awaitStep)
		}
	}()
	return d
}

// SetRoundTrip delays bytes by half of roundTrip each way. Connecting takes no time.
func (d *Distance) SetRoundTrip(roundTrip time.Duration) {
	d.change(func() { d.delay = roundTrip / 2 })
}

// Hold keeps back the answers to whatever clients write from now on, until Step or Release.
func (d *Distance) Hold() { d.change(func() { d.inSteps = true }) }

// Release ends Hold.
func (d *Distance) Release() { d.change(func() { d.inSteps, d.held = false, false }) }

// Step ends one round trip: it waits for an answer, and lets answers through
// until a client writes again.
func (d *Distance) Step() {
	d.change(func() {
		for !d.held || d.waiting == 0 {
			d.changed.Wait()
		}
		d.held = false
	})
}

func (d *Distance) awaitStep() {
	d.change(func() {
		d.waiting++
		for d.changed.Broadcast(); d.held; {
			d.changed.Wait()
		}
		d.waiting--
	})
}

func (d *Distance) change(edit func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	edit()
	d.changed.Broadcast()
}

// pass copies in order, and calls before ahead of each write.
func (d *Distance) pass(from, to net.Conn, before func()) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for {
			data := make([]byte, 16<<10)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			d.mu.Lock()
			due := time.Now().Add(d.delay)
			d.mu.Unlock()
			packets <- packet{data[:n], due}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		before()
		_, _ = to.Write(p.data) // The other direction sees the end, and closes from.
	}
	_ = to.Close()
}
