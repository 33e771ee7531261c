package clientip

import (
	"net/netip"
	"testing"
)

// FuzzForwarded checks that nothing a client writes in X-Forwarded-For changes who it is.
func FuzzForwarded(f *testing.F) {
	for _, s := range []string{"", "192.0.2.1", "10.0.0.1, 10.0.0.2", "[::1]:80,,unknown", "::ffff:10.0.0.1%a", "[", "1.2.3.4:"} {
		f.Add(s)
	}
	peer, client := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("198.51.100.7")
	trusts := []Trust{{Hops: 2}, {Proxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}}
	f.Fuzz(func(t *testing.T, forged string) {
		if addr := Parse(forged); addr.IsValid() && (Parse(addr.String()) != addr || addr.Is4In6() || addr.Zone() != "") {
			t.Errorf("%q is read as %v, which is not canonical", forged, addr)
		}
		for _, trust := range trusts {
			for _, appended := range []string{", 198.51.100.7, 10.0.0.2", ",198.51.100.7,10.0.0.2,10.0.0.1"} {
				if got := trust.Client(peer, forged+appended); got != client {
					t.Errorf("%+v takes %v for the client in %q", trust, got, forged+appended)
				}
			}
			if !trust.Client(peer, forged).IsValid() {
				t.Errorf("%+v finds no client in %q", trust, forged)
			}
		}
	})
}
