// Package text words things for people: values in quotes, lists, and advice on a slip.
package text

import (
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestWord bounds what is quoted or compared, so that a huge value makes neither a huge message nor slow work.
const longestWord = 80

// Quote puts s in backquotes for a message: on one line, with invisible characters spelled out.
func Quote(s string) string {
	var b strings.Builder
	b.WriteByte('`')
	for i, r := range s {
		if i >= longestWord {
			b.WriteString("...")
			break
		}
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String() + "`"
}

// Choices lists words as "`a`, `b` or `c`".
func Choices(words []string) string {
	var b strings.Builder
	for i, word := range words {
		switch {
		case i > 0 && i == len(words)-1:
			b.WriteString(" or ")
		case i > 0:
			b.WriteString(", ")
		}
		b.WriteString(Quote(word))
	}
	return b.String()
}

// Closest returns the word that s is most likely a slip for, or "" if none is near.
func Closest(s string, words []string) string {
	if len(s) > longestWord {
		return ""
	}
	s = strings.ToLower(s)
	best, least := "", min(2, (len(s)+1)/2)+1
	for _, word := range words {
		if len(word) > longestWord {
			continue
		}
		lower := strings.ToLower(word)
		d := levenshtein.ComputeDistance(s, lower)
		if d > 2 && min(len(s), len(word)) >= 4 && (strings.HasPrefix(lower, s) || strings.HasPrefix(s, lower)) {
			d = 2
		}
		if d < least && d < len(s) {
			best, least = word, d
		}
	}
	return best
}

// Advise ends a message about the unknown word s: with the word it is near to, or else with all of them.
func Advise(s string, words []string) string {
	if word := Closest(s, words); word != "" {
		return "did you mean " + Quote(word) + "?"
	}
	return "write " + Choices(words)
}
