package testenv

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
)

// These ports are below those that the system hands out to any socket that asks.
const firstPort, portCount, portTries = 10_000, 22_000, 100

// FreeAddress returns a loopback address for a program that cannot be handed a
// listener. Until the test ends, no other test of any process is given the same.
func FreeAddress(t T) string {
	t.Helper()
	var config net.ListenConfig
	for range portTries {
		address := fmt.Sprint("127.0.0.1:", firstPort+rand.N(portCount))
		// Holding the UDP port of that number is the claim, and leaves the TCP one free.
		claim, err := config.ListenPacket(context.Background(), "udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := config.Listen(context.Background(), "tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	t.Fatalf("testenv: no free port in %d tries", portTries)
	return ""
}
