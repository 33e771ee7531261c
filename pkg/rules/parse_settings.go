package rules

import (
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zones must work in an image that has no zone files

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/clientip"
)

const clientIPChoices = "write `client_ip: peer` if clients connect straight to Envoy, or put under `client_ip:` one of " +
	"`trusted_hops: N` (N load balancers before Envoy), `trusted_proxies: [CIDR]` (their addresses) and `header: NAME` (a header that your edge overwrites)"

// Bounds on trusted_hops and on the entries of jwt.
const maxHops, maxIssuers = 32, 1000

func (p *parser) parseSettings(top yamltree.Fields) {
	p.parseClientIP(p.setting(top, "client_ip"))
	p.parseZone(p.setting(top, "timezone"))
	for _, n := range p.Items(p.setting(top, "jwt"), "`jwt`") {
		p.parseIssuer(n)
	}
	p.set.settings.HasIssuers = len(p.set.issuers) > 0
}

// setting returns a field that may stand only once in all the files.
func (p *parser) setting(top yamltree.Fields, word string) *yaml.Node {
	if top.Get(word) == nil {
		return nil
	}
	if first, ok := p.settings[word]; ok {
		p.Errorf(top.Name(word), "`%s` is already set at %s:%d, and holds for all the files; keep one", word, first.File, first.Line)
		return nil
	}
	p.settings[word] = p.PlaceOf(top.Name(word))
	return top.Get(word)
}

func (p *parser) parseClientIP(n *yaml.Node) {
	if n == nil || n.Kind == yaml.ScalarNode && strings.EqualFold(strings.TrimSpace(n.Value), "peer") {
		return
	}
	if n.Kind != yaml.MappingNode {
		p.Errorf(n, "`client_ip` is neither `peer` nor a map; %s", clientIPChoices)
		return
	}
	f, settings := p.Fields(n, clientIPFields), &p.set.settings
	if f.Several() {
		p.Errorf(f[1].Name, "`client_ip` has both `%s` and `%s`; keep one", f[0].Word, f[1].Word)
	}
	settings.ClientHeader = p.headerName(f.Get("header"))
	for _, item := range p.Items(f.Get("trusted_proxies"), "`trusted_proxies`") {
		if s, ok := p.Word(item, "a trusted proxy"); ok {
			network, err := clientip.ParseNetwork(s)
			p.Check(item, err)
			settings.Trust.Proxies = append(settings.Trust.Proxies, network)
		}
	}
	if s, ok := p.Word(f.Get("trusted_hops"), "`trusted_hops`"); ok {
		hops, err := strconv.Atoi(s)
		settings.Trust.Hops = hops
		if err != nil || hops < 0 || hops > maxHops {
			p.Errorf(f.Get("trusted_hops"), "`trusted_hops` is %s; write how many proxies stand before Envoy, from 0 to %d", text.Quote(s), maxHops)
		}
	}
}

// headerName returns the name in lower case, or "" after a mistake.
func (p *parser) headerName(n *yaml.Node) string {
	s, ok := p.Word(n, "a header's name")
	if ok && !httpguts.ValidHeaderFieldName(s) {
		p.Errorf(n, "%s is not a header's name; write letters, digits and hyphens, as in `x-client-ip`", text.Quote(s))
		return ""
	}
	return strings.ToLower(s)
}

func (p *parser) parseZone(n *yaml.Node) {
	name, ok := p.Word(n, "`timezone`")
	if !ok {
		return
	}
	words := strings.Split(strings.ReplaceAll(name, " ", "_"), "_")
	for i, word := range words {
		words[i] = cases.Title(language.Und).String(word)
	}
	for _, spelling := range []string{name, strings.ToUpper(name), strings.Join(words, "_")} {
		// "Local" would differ from one machine to the next.
		if zone, err := time.LoadLocation(spelling); err == nil && zone != time.Local {
			p.zone = zone
			return
		}
	}
	p.Errorf(n, "unknown time zone %s; write an IANA name, such as `UTC`, `Asia/Shanghai` or `America/New_York`", text.Quote(name))
}

// setZone gives a calendar rule its time zone. That comes last, since it may stand in a later file.
func (r *Rule) setZone(zone *time.Location) {
	if r.shape.Algorithm != limit.Calendar {
		return
	}
	r.shape.Zone = zone
	for _, l := range r.writtenLimits() {
		l.Zone = zone
	}
}

func (p *parser) parseIssuer(n *yaml.Node) {
	f := p.Fields(n, issuerFields)
	if f == nil {
		return
	}
	var issuer Issuer
	issuer.Issuer, _ = p.Word(f.Get("issuer"), "`issuer`")
	if !f.Has("issuer") {
		p.Errorf(n, "an entry of `jwt` has no `issuer`; write the `iss` claim of its tokens")
	} else if issuer.Issuer != "" && slices.ContainsFunc(p.set.issuers, func(i Issuer) bool { return i.Issuer == issuer.Issuer }) {
		p.Errorf(f.Get("issuer"), "issuer %s is listed twice; keep one entry, with all its `audiences`", text.Quote(issuer.Issuer))
	}
	for _, item := range p.Items(f.Get("audiences"), "`audiences`") {
		audience, _ := p.Word(item, "an audience")
		issuer.Audiences = append(issuer.Audiences, audience)
	}
	if f.Has("jwks_url") == f.Has("jwks_file") {
		p.Errorf(n, "an entry of `jwt` needs one source of keys; write either `jwks_url` or `jwks_file`")
	}
	issuer.JWKSURL = p.parseKeysURL(f.Get("jwks_url"))
	issuer.JWKSFile = p.parseKeysFile(f.Get("jwks_file"))
	if len(p.set.issuers) == maxIssuers {
		p.Errorf(n, "`jwt` has more than %d entries; have Envoy's jwt_authn filter verify the tokens", maxIssuers)
		return
	}
	p.set.issuers = append(p.set.issuers, issuer)
}

func (p *parser) parseKeysURL(n *yaml.Node) string {
	s, ok := p.Word(n, "`jwks_url`")
	if ok && !isHTTPURL(s) {
		p.Errorf(n, "`jwks_url` is not an HTTP URL; write one that starts with `https://`, or use `jwks_file`")
	}
	return s
}

func isHTTPURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
}

func (p *parser) parseKeysFile(n *yaml.Node) string {
	s, ok := p.Word(n, "`jwks_file`")
	if ok && !filepath.IsAbs(s) {
		return filepath.Join(filepath.Dir(p.File()), s)
	}
	return s
}
