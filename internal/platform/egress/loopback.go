package egress

import (
	"net"
	"strings"
)

// Loopback reports whether a host name or an IP address means this computer.
func Loopback(host string) bool {
	return net.ParseIP(host).IsLoopback() || strings.EqualFold(host, "localhost")
}
