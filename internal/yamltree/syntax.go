package yamltree

import (
	"bytes"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"
)

// searchBudget bounds the bytes that are parsed again to find a syntax error's line.
const searchBudget = 4 << 20

// oddSpace describes what text pasted from a web page often has.
const oddSpace = "a no-break or wide space, which YAML takes for text; indent with plain spaces"

var errorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// hints name the usual causes of a syntax error. The first group of each marks the column.
var hints = []struct {
	line   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile("^ *(```)"), "this is a Markdown fence; delete it, and the one that pairs with it"},
	{regexp.MustCompile(`^[ -]*(\t)`), "YAML does not allow tabs here; indent with spaces"},
	{regexp.MustCompile(`^[ -]*([\x{A0}\x{3000}])`), "this is " + oddSpace},
	{regexp.MustCompile(`(?:: |- |[\[,])\s*(\*)(?:[^\w-]|$)`), "a value that starts with `*` needs quotes, as in \"*.example.com\""},
	{regexp.MustCompile(`(?:^|: |- )\s*[\[{].*?(/[^\s"',]*\{)`), "inside `{ }` or `[ ]`, a path with `{name}` needs quotes, as in \"/users/{id}\"; or write one value to a line"},
	{regexp.MustCompile(`^[ -]*[\w.-]+(:)[^\s:][^:]*$`), "write a space after the colon"},
	{regexp.MustCompile(`: +("[^"]*\\[^"\\nt])`), "a backslash escapes inside double quotes; use single quotes"},
	{regexp.MustCompile("(?:: |- ) *([@`%]|[\\[{].*[\\]}][^\\s,\\]}#])"), "put the value in single quotes"},
	{regexp.MustCompile(`: +([^\s"'\[{#][^#]*:)(?: |$)`), "put a value that has `: ` in quotes, or start the second field on a new line"},
}

// oddColon finds a field that only looks like one. YAML takes it for text, and fails some lines later.
var oddColon = regexp.MustCompile(`(?m)^[ -]*[\w.-]+(:[\x{A0}\x{3000}]|\x{FF1A})`)

func syntaxProblem(data []byte, err error) problem {
	if at := oddColon.FindSubmatchIndex(data[:min(len(data), searchBudget)]); at != nil {
		return problemAtOffset(data, at[2], "not valid YAML: this is a wide colon, or has a no-break or wide space after it; write a plain colon and a plain space")
	}
	message, reported := err.Error(), 1
	if m := errorPrefix.FindStringSubmatch(message); m != nil {
		message = message[len(m[0]):]
		reported, _ = strconv.Atoi(m[1]) // zero if there is none
	}
	number, line := findLine(data, err, max(reported, 1))
	column, advice := len(line)-len(bytes.TrimLeft(line, " ")), generalAdvice(message)
	for _, hint := range hints {
		if m := hint.line.FindSubmatchIndex(line[:min(len(line), 4096)]); m != nil {
			column, advice = m[2], hint.advice
			break
		}
	}
	message = strings.Join(strings.Fields(message[:min(len(message), 200)]), " ")
	return problem{number, utf8.RuneCount(line[:column]) + 1, "not valid YAML (" + message + "): " + advice}
}

func generalAdvice(message string) string {
	switch {
	case strings.Contains(message, "unknown anchor"):
		return "mark a value above with `&name`, or put text that starts with `*` in quotes"
	case strings.Contains(message, "max depth"):
		return "it is nested too deep; write it flatter"
	case strings.Contains(message, "expected ','") || strings.Contains(message, "end of stream"):
		return "close each quote and bracket"
	}
	return "line this up with the fields beside it, and check that the line above reads `name: value`"
}

// findLine finds the line at fault. yaml.v3 often names the start of the enclosing
// block, so this looks for the first line by which the file fails in the same way.
func findLine(data []byte, err error, reported int) (number int, line []byte) {
	ends := make([]int, 1, bytes.Count(data, []byte("\n"))+2)
	for line := range bytes.Lines(data) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	last := len(ends) - 1
	number = min(reported, last)
	budget := searchBudget
	offset := sort.Search(last-number, func(i int) bool {
		if budget -= ends[number+i]; budget < 0 {
			return true
		}
		_, again := decode(data[:ends[number+i]])
		return again != nil && again.Error() == err.Error()
	})
	if budget >= 0 {
		number += offset
	}
	return number, bytes.TrimSuffix(data[ends[number-1]:ends[number]], []byte("\n"))
}
