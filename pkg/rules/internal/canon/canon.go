// Package canon puts a request's strings in canonical form without allocating: folded, unescaped or trimmed.
package canon

import (
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// An Arena holds the strings that one request needs. They are valid until [Arena.Release].
// A method returns its argument itself if that needs no change. The zero value is ready to use.
type Arena struct{ buf []byte }

// Mark returns the arena's size, for [Arena.Release].
func (a *Arena) Mark() int { return len(a.buf) }

// Release lets the strings made since a mark be overwritten. A mark of zero releases them all.
func (a *Arena) Release(mark int) { a.buf = a.buf[:mark] }

// Cap returns the bytes that the arena holds on to.
func (a *Arena) Cap() int { return cap(a.buf) }

// Build returns what write appends. It must leave the bytes that it is given unchanged, and not use the arena.
func (a *Arena) Build(write func([]byte) []byte) string {
	start := len(a.buf)
	a.buf = write(a.buf)
	return unsafe.String(unsafe.SliceData(a.buf[start:]), len(a.buf)-start)
}

// Concat joins strings.
func (a *Arena) Concat(parts ...string) string {
	return a.Build(func(b []byte) []byte {
		for _, part := range parts {
			b = append(b, part...)
		}
		return b
	})
}

// Fold returns s in lower case. It goes by way of upper case, so that letters
// which some applications take for ASCII ones, such as 'ſ' and 'ı', fold too.
func (a *Arena) Fold(s string) string {
	if !hasCase(s, 'A', 'Z') {
		return s
	}
	return a.mapRunes(s, func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) })
}

// Upper returns s in upper case.
func (a *Arena) Upper(s string) string {
	if !hasCase(s, 'a', 'z') {
		return s
	}
	return a.mapRunes(s, unicode.ToUpper)
}

func hasCase(s string, first, last byte) bool {
	for i := range len(s) {
		if c := s[i]; first <= c && c <= last || c >= utf8.RuneSelf {
			return true
		}
	}
	return false
}

// mapRunes keeps bytes that are not UTF-8, so that distinct values stay distinct.
func (a *Arena) mapRunes(s string, to func(rune) rune) string {
	return a.Build(func(b []byte) []byte {
		for i, r := range s {
			if r == utf8.RuneError && !strings.HasPrefix(s[i:], "\uFFFD") {
				b = append(b, s[i])
			} else {
				b = utf8.AppendRune(b, to(r))
			}
		}
		return b
	})
}

// Digits returns the decimal digits of s, of whatever script, in ASCII.
func (a *Arena) Digits(s string) string {
	return a.Build(func(b []byte) []byte {
		for _, r := range s {
			if !unicode.IsDigit(r) {
				continue
			}
			// Unicode lays digits out in runs of ten, each from zero.
			zero := r
			for unicode.IsDigit(zero - 1) {
				zero--
			}
			b = append(b, '0'+byte((r-zero)%10))
		}
		return b
	})
}

// Unescape decodes each %XX once. Malformed escapes stay as they are.
// So do those of a byte that keep, if not nil, reports true for; their hex digits become upper case.
func (a *Arena) Unescape(s string, keep func(byte) bool) string {
	if strings.IndexByte(s, '%') < 0 {
		return s
	}
	return a.unescape(s, '+', keep)
}

// UnescapeForm decodes a name or value of a query or form, where '+' is a space.
func (a *Arena) UnescapeForm(s string) string {
	if strings.IndexByte(s, '%') < 0 && strings.IndexByte(s, '+') < 0 {
		return s
	}
	return a.unescape(s, ' ', nil)
}

func (a *Arena) unescape(s string, plus byte, keep func(byte) bool) string {
	const hexDigits = "0123456789ABCDEF"
	return a.Build(func(b []byte) []byte {
		for i := 0; i < len(s); i++ {
			c := s[i]
			switch {
			case c == '+':
				c = plus
			case c == '%' && i+2 < len(s) && unhex(s[i+1])|unhex(s[i+2]) < 16:
				c = unhex(s[i+1])<<4 | unhex(s[i+2])
				i += 2
				if keep != nil && keep(c) {
					b, c = append(b, '%', hexDigits[c>>4]), hexDigits[c&15]
				}
			}
			b = append(b, c)
		}
		return b
	})
}

func unhex(c byte) byte {
	switch {
	case '0' <= c && c <= '9':
		return c - '0'
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return (c | 0x20) - 'a' + 10
	}
	return 0xff
}

// Fold is [Arena.Fold] for a string that must last.
func Fold(s string) string { return new(Arena).Fold(s) }

// Trim drops the spaces and tabs around s.
func Trim(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	for s != "" && (s[len(s)-1] == ' ' || s[len(s)-1] == '\t') {
		s = s[:len(s)-1]
	}
	return s
}

// IsNumber reports whether s is one or more ASCII digits.
func IsNumber(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return s != ""
}
