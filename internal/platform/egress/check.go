package egress

import (
	"net/netip"
	"net/url"
)

// Check refuses a URL that is to be dialled later, if its text alone shows that
// the guard would refuse it then. It resolves no name.
func (g *Guard) Check(u *url.URL) error {
	host, exempt := destination(u).host, g.Exempt(u)
	if u.Scheme != "https" && (u.Scheme != "http" || !exempt) {
		return refuseScheme(u.Host)
	}
	if ip, err := netip.ParseAddr(host); err == nil && !g.permits(ip, exempt) || host == "localhost" && !exempt {
		return refusePrivate(host)
	}
	return nil
}

func refuseScheme(host string) error {
	return refusal("The URL for %s does not use TLS. Satchel reaches only https: and wss: URLs, unless its operator allows the host with --allow-host.", host)
}

func refusePrivate(host string) error {
	return refusal("%s is at a private address. Satchel reaches only public ones, unless its operator allows the host with --allow-host.", host)
}
