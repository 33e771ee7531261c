package rules

import (
	"strconv"
	"strings"

	"extauthz/internal/text"
	"extauthz/pkg/rules/internal/fields"
)

// A parsedBody is a body in each form that an application might take it for.
type parsedBody struct {
	parsed  bool
	problem *problem
	json    string
	form    string
	parts   []fields.Part
}

func (r *reader) collectBody(c *collector) {
	b := &r.body
	if !b.parsed {
		b.parsed, b.problem = true, r.parseBody()
	}
	if c.problem = b.problem; c.problem != nil {
		return
	}
	fields.JSON(b.json, &c.attribute.field, c)
	if b.json != "" && (len(b.parts) > 0 || strings.Contains(b.form, "&")) {
		c.Doubt() // The body works as a form too, and whoever reads it so sees none of the JSON.
	}
	fields.Form(&r.arena, b.form, &c.attribute.field, c)
	fields.Multipart(b.parts, &c.attribute.field, c)
}

func (r *reader) parseBody() *problem {
	body := r.request.Body
	if p := r.checkBody(); p != nil || body == "" {
		return p
	}
	claimed := r.claimedTypes()
	var shape fields.Shape
	switch r.body.json, shape = fields.CheckJSON(body); {
	case shape == fields.TooDeep:
		return bodyTooDeep
	case claimed.json && shape != fields.WholeJSON:
		return bodyNotJSON
	case (shape != fields.WholeJSON || claimed.form) && r.mayEndAtLimit():
		return bodyCut
	case shape == fields.NotJSON && claimed.mayTakeForJSON(body):
		return bodyNearlyJSON
	case claimed.oddCharset && (r.body.json != "" || claimed.json || claimed.form || claimed.multipart):
		return bodyCharset
	}
	if claimed.form || claimed.types == 0 && shape != fields.WholeJSON {
		r.body.form = body
	}
	if !claimed.multipart {
		return nil
	}
	var ok bool
	r.body.parts, ok = fields.SplitMultipart(r.request.header("content-type"), body)
	if claimed.types > 1 || !ok && shape != fields.WholeJSON {
		return bodyNotMultipart
	}
	return nil
}

// checkBody finds what makes a body unreadable, whatever it holds.
func (r *reader) checkBody() *problem {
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
	for encoding := range strings.SplitSeq(r.joinedHeader("content-encoding", ","), ",") {
		if encoding = text.Trim(encoding); encoding != "" && !strings.EqualFold(encoding, "identity") && r.request.Body != "" {
			return bodyCompressed
		}
	}
	return nil
}

func (r *reader) contentLength() (length uint64, known bool) {
	first, _, _ := strings.Cut(r.request.header("content-length"), ",")
	if first = text.Trim(first); !text.IsNumber(first) {
		return 0, false
	}
	length, _ = strconv.ParseUint(first, 10, 64) // the greatest value on overflow
	return length, true
}

// mayEndAtLimit reports whether the proxy may have cut the body unawares. Limits are set in whole KiB.
func (r *reader) mayEndAtLimit() bool {
	_, known := r.contentLength()
	return r.request.BodyState == BodyForwarded && !known && len(r.request.Body)%1024 == 0
}

// bodyTypes is what a request's content types, of which there may be several, say that its body is.
type bodyTypes struct {
	types                 int
	json, form, multipart bool
	plain, oddCharset     bool
}

// mayTakeForJSON reports whether a lenient parser, such as one that knows NaN, may find fields in a body.
// Under a type that says something, a brace is not enough: GraphQL, RTF and binary data can start with one.
func (t bodyTypes) mayTakeForJSON(body string) bool {
	brace, quoted := fields.OpensObject(body)
	return quoted || brace && (t.types == 0 || t.plain)
}

func (r *reader) claimedTypes() (claimed bodyTypes) {
	for value := range strings.SplitSeq(r.arena.Fold(r.joinedHeader("content-type", ",")), ",") {
		claimed.oddCharset = claimed.oddCharset || !fields.KeepsASCII(value)
		media, _, _ := strings.Cut(value, ";")
		if media = text.Trim(media); !strings.Contains(media, "/") || strings.Contains(media, `"`) {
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
