package text

import (
	"fmt"
	"strings"
)

// MaxListed is how many of a long list's values are displayed.
const MaxListed = 8

// Strings spells each item.
func Strings[T fmt.Stringer](items []T) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = item.String()
	}
	return words
}

// Join spells the items with a separator between them.
func Join[T fmt.Stringer](items []T, separator string) string {
	return strings.Join(Strings(items), separator)
}

// List spells the first values of a list that has total of them: "a", or "[a, b and 7 more]".
func List(first []string, total int) string {
	s := strings.Join(first, ", ")
	if total > len(first) {
		s += fmt.Sprintf(" and %d more", total-len(first))
	}
	if total > 1 {
		s = "[" + s + "]"
	}
	return s
}
