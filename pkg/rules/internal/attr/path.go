package attr

import "extauthz/pkg/rules/internal/urlpath"

// readPath returns the zero value for a check that is not about HTTP at all.
func (r *Reader) readPath() *urlpath.Readings {
	if r.paths.Canonical == "" && (r.request.Path != "" || r.request.Method != "") {
		r.paths = urlpath.Read(&r.Arena, r.request.Path)
	}
	return &r.paths
}

func (r *Reader) collectPath(c *Collector) {
	p := r.readPath()
	c.Value(p.Canonical)
	for _, other := range p.Elsewhere {
		c.Value(other)
	}
	for _, other := range p.Others {
		c.add(other, Unkeyed)
	}
	for _, other := range [...]string{p.Decoded, p.Sent} {
		if other != p.Canonical {
			c.add(other, Unkeyed)
		}
	}
}

// Spellings returns the readings of the path that can be routed. They are folded once for all rules.
func (r *Reader) Spellings() []Reading {
	p := r.readPath()
	if len(r.spellings) > 0 || p.Canonical == "" {
		return r.spellings
	}
	add := func(path string) {
		r.spellings = append(r.spellings, Reading{Cased: path, Canonical: r.Arena.Fold(path)})
	}
	add(p.Canonical)
	for _, other := range p.Others {
		add(other)
	}
	if p.Decoded != p.Canonical {
		add(p.Decoded)
	}
	return r.spellings
}
