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
	"extauthz/pkg/rules/internal/clientip"
)

const clientIPChoices = "write `client_ip: peer` if clients connect straight to Envoy, or put under `client_ip:` one of " +
	"`trusted_hops: N` (N load balancers before Envoy), `trusted_proxies: [CIDR]` (their addresses) and `header: NAME` (a header that your edge overwrites)"

// Bounds on trusted_hops and on the entries of jwt.
const maxHops, maxIssuers = 32, 1000

func (p *parser) parseSettings(top fieldSet) {
	p.parseClientIP(p.setting(top, "client_ip"))
	p.parseZone(p.setting(top, "timezone"))
	for _, n := range p.items(p.setting(top, "jwt"), "`jwt`") {
		p.parseIssuer(n)
	}
}

// setting returns a field that may stand only once in all the files.
func (p *parser) setting(top fieldSet, word string) *yaml.Node {
	if top.get(word) == nil {
		return nil
	}
	if first, ok := p.settings[word]; ok {
		p.errorf(top.name(word), "`%s` is already set at %s:%d, and holds for all the files; keep one", word, p.files[first.file].Name, first.line)
		return nil
	}
	p.settings[word] = p.placeOf(top.name(word))
	return top.get(word)
}

func (p *parser) parseClientIP(n *yaml.Node) {
	if n == nil || n.Kind == yaml.ScalarNode && strings.EqualFold(strings.TrimSpace(n.Value), "peer") {
		return
	}
	if n.Kind != yaml.MappingNode {
		p.errorf(n, "`client_ip` is neither `peer` nor a map; %s", clientIPChoices)
		return
	}
	f, from := p.fields(n, clientIPFields), &p.set.clientIP
	if len(f) > 1 && f[1].value != nil {
		p.errorf(f[1].name, "`client_ip` has both `%s` and `%s`; keep one", f[0].word, f[1].word)
	}
	from.header = p.headerName(f.get("header"))
	for _, item := range p.items(f.get("trusted_proxies"), "`trusted_proxies`") {
		if s, ok := p.word(item, "a trusted proxy"); ok {
			network, err := clientip.ParseNetwork(s)
			p.check(item, err)
			from.trust.Proxies = append(from.trust.Proxies, network)
		}
	}
	if s, ok := p.word(f.get("trusted_hops"), "`trusted_hops`"); ok {
		hops, err := strconv.Atoi(s)
		if from.trust.Hops = hops; err != nil || hops < 0 || hops > maxHops {
			p.errorf(f.get("trusted_hops"), "`trusted_hops` is %s; write how many proxies stand before Envoy, from 0 to %d", text.Quote(s), maxHops)
		}
	}
}

// headerName returns the name in lower case, or "" after a mistake.
func (p *parser) headerName(n *yaml.Node) string {
	s, ok := p.word(n, "a header's name")
	if ok && !httpguts.ValidHeaderFieldName(s) {
		p.errorf(n, "%s is not a header's name; write letters, digits and hyphens, as in `x-client-ip`", text.Quote(s))
		return ""
	}
	return strings.ToLower(s)
}

func (p *parser) parseZone(n *yaml.Node) {
	name, ok := p.word(n, "`timezone`")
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
	p.errorf(n, "unknown time zone %s; write an IANA name, such as `UTC`, `Asia/Shanghai` or `America/New_York`", text.Quote(name))
}

func (p *parser) parseIssuer(n *yaml.Node) {
	f := p.fields(n, issuerFields)
	if f == nil {
		return
	}
	var issuer Issuer
	issuer.Issuer, _ = p.word(f.get("issuer"), "`issuer`")
	if !f.has("issuer") {
		p.errorf(n, "an entry of `jwt` has no `issuer`; write the `iss` claim of its tokens")
	} else if issuer.Issuer != "" && slices.ContainsFunc(p.set.issuers, func(i Issuer) bool { return i.Issuer == issuer.Issuer }) {
		p.errorf(f.get("issuer"), "issuer %s is listed twice; keep one entry, with all its `audiences`", text.Quote(issuer.Issuer))
	}
	for _, item := range p.items(f.get("audiences"), "`audiences`") {
		audience, _ := p.word(item, "an audience")
		issuer.Audiences = append(issuer.Audiences, audience)
	}
	if f.has("jwks_url") == f.has("jwks_file") {
		p.errorf(n, "an entry of `jwt` needs one source of keys; write either `jwks_url` or `jwks_file`")
	}
	if s, ok := p.word(f.get("jwks_url"), "`jwks_url`"); ok {
		if u, err := url.Parse(s); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			p.errorf(f.get("jwks_url"), "`jwks_url` is not an HTTP URL; write one that starts with `https://`, or use `jwks_file`")
		}
		issuer.JWKSURL = s
	}
	if s, ok := p.word(f.get("jwks_file"), "`jwks_file`"); ok {
		if issuer.JWKSFile = s; !filepath.IsAbs(s) {
			issuer.JWKSFile = filepath.Join(filepath.Dir(p.files[p.file].Name), s)
		}
	}
	if len(p.set.issuers) == maxIssuers {
		p.errorf(n, "`jwt` has more than %d entries; have Envoy's jwt_authn filter verify the tokens", maxIssuers)
		return
	}
	p.set.issuers = append(p.set.issuers, issuer)
}
