package replay

import (
	"slices"
	"strings"

	"extauthz/internal/accesslog"
	"extauthz/pkg/rules"
)

// A need is something that a rule reads, and that a log may not record.
type need struct {
	name string
	// field is zero for what no log records.
	field accesslog.Fields
}

// unmet names the needs that a line with these fields does not meet.
func unmet(needs []need, logged accesslog.Fields) (names []string) {
	for _, n := range needs {
		if logged&n.field == 0 {
			names = append(names, n.name)
		}
	}
	return names
}

// A wishList has the headers to ask the logs for.
type wishList []string

func (w *wishList) header(name string) accesslog.Fields {
	if !slices.Contains(*w, name) {
		*w = append(*w, name)
	}
	return accesslog.Header(slices.Index(*w, name))
}

func (w *wishList) needsOf(set *rules.Set, rule *rules.Rule) (needs []need) {
	for _, attribute := range rule.Attributes() {
		switch source, name, _ := strings.Cut(attribute, "."); source {
		case "method", "path", "route", "query": // every line has these
		case "host":
			needs = append(needs, need{attribute, accesslog.Host})
		case "header":
			needs = append(needs, need{attribute, w.header(name)})
		case "cookie":
			needs = append(needs, need{attribute, w.header("cookie")})
		case "ip":
			from := set.ClientIPHeader()
			if from == "" || from == "x-forwarded-for" {
				needs = append(needs, need{attribute, accesslog.Peer})
			}
			if from != "" {
				needs = append(needs, need{"header." + from + " (for ip)", w.header(from)})
			}
		default:
			needs = append(needs, need{name: attribute})
		}
	}
	if len(rule.AfterResponse.Count) > 0 {
		needs = append(needs, need{"the response's status", accesslog.Status})
	}
	if name := rule.AfterResponse.CostHeader; name != "" {
		needs = append(needs, need{"the response's header." + name, w.header(name)})
	}
	return needs
}
