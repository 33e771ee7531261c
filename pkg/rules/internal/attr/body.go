package attr

import (
	"strconv"
	"strings"

	"extauthz/pkg/rules/internal/canon"
	"extauthz/pkg/rules/internal/fields"
)

// A parsedBody is a body in each form that an application might take it for.
type parsedBody struct {
	parsed  bool
	problem *Problem
	json    string
	form    string
	parts   []fields.Part
}

func (r *Reader) collectBody(c *Collector) {
	b := &r.body
	if !b.parsed {
		b.parsed = true
		b.problem = r.parseBody()
	}
	if b.problem != nil {
		c.problem = b.problem
		return
	}
	fields.JSON(b.json, &c.attribute.field, c)
	if b.json != "" && (len(b.parts) > 0 || strings.Contains(b.form, "&")) {
		c.Doubt() // The body works as a form too, and whoever reads it so sees none of the JSON.
	}
	fields.Form(&r.Arena, b.form, &c.attribute.field, c)
	fields.Multipart(b.parts, &c.attribute.field, c)
}

func (r *Reader) parseBody() *Problem {
	body := r.request.Body
	if p := r.checkBody(); p != nil || body == "" {
		return p
	}
	claimed := r.claimedTypes()
	json, shape := fields.CheckJSON(body)
	wholeJSON := shape == fields.WholeJSON
	switch {
	case shape == fields.TooDeep:
		return bodyTooDeep
	case claimed.json && !wholeJSON:
		return bodyNotJSON
	case (!wholeJSON || claimed.form) && r.mayEndAtLimit(): // only JSON shows where it ends
		return bodyCut
	case shape == fields.NotJSON && claimed.mayTakeForJSON(body):
		return bodyNearlyJSON
	case claimed.oddCharset && (json != "" || claimed.hasFields()):
		return bodyCharset
	}
	r.body.json = json
	if claimed.form || claimed.types == 0 && !wholeJSON {
		r.body.form = body
	}
	if !claimed.multipart {
		return nil
	}
	var ok bool
	r.body.parts, ok = fields.SplitMultipart(r.request.header("content-type"), body)
	if claimed.types > 1 || !ok && !wholeJSON {
		return bodyNotMultipart
	}
	return nil
}

// checkBody finds what makes a body unreadable, whatever it holds.
func (r *Reader) checkBody() *Problem {
	switch request := r.request; request.BodyState {
	case BodyCut:
		return bodyCut
	case BodyWithheld:
		if request.header("upgrade") != "" { // a client's way to keep Envoy from forwarding the body
			return bodyCut
		}
		return bodyWithheld
	case BodyForwarded:
		if length, known := r.contentLength(); known && uint64(len(request.Body)) < length {
			return bodyCut
		}
	}
	if r.request.Body != "" && r.isCompressed() {
		return bodyCompressed
	}
	return nil
}

func (r *Reader) isCompressed() bool {
	for encoding := range strings.SplitSeq(r.joinedHeader("content-encoding", ","), ",") {
		if encoding = canon.Trim(encoding); encoding != "" && !strings.EqualFold(encoding, "identity") {
			return true
		}
	}
	return false
}

func (r *Reader) contentLength() (length uint64, known bool) {
	first, _, _ := strings.Cut(r.request.header("content-length"), ",")
	if first = canon.Trim(first); !canon.IsNumber(first) {
		return 0, false
	}
	length, _ = strconv.ParseUint(first, 10, 64) // the greatest value on overflow
	return length, true
}

// mayEndAtLimit reports whether the proxy may have cut the body unawares. Limits are set in whole KiB.
func (r *Reader) mayEndAtLimit() bool {
	_, known := r.contentLength()
	return r.request.BodyState == BodyForwarded && !known && len(r.request.Body)%1024 == 0
}

// bodyTypes is what a request's content types, of which there may be several, say that its body is.
type bodyTypes struct {
	types                 int
	json, form, multipart bool
	plain, oddCharset     bool
}

func (t bodyTypes) hasFields() bool { return t.json || t.form || t.multipart }

// mayTakeForJSON reports whether a lenient parser, such as one that knows NaN, may find fields in a body.
// Under a type that says something, a brace is not enough: GraphQL, RTF and binary data can start with one.
func (t bodyTypes) mayTakeForJSON(body string) bool {
	brace, quoted := fields.OpensObject(body)
	return quoted || brace && (t.types == 0 || t.plain)
}

func (r *Reader) claimedTypes() (claimed bodyTypes) {
	for value := range strings.SplitSeq(r.Arena.Fold(r.joinedHeader("content-type", ",")), ",") {
		claimed.oddCharset = claimed.oddCharset || !fields.KeepsASCII(value)
		media, _, _ := strings.Cut(value, ";")
		if media = canon.Trim(media); !strings.Contains(media, "/") || strings.Contains(media, `"`) {
			continue // nothing, or the rest of a quoted parameter
		}
		claimed.types++
		claimed.plain = claimed.plain || media == "text/plain"
		claimed.json = claimed.json || strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
		claimed.form = claimed.form || strings.HasPrefix(media, "application/x-www-form-urlencoded")
		claimed.multipart = claimed.multipart || strings.HasPrefix(media, "multipart/form-data")
	}
	return claimed
}
