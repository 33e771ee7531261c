package fields

import (
	"slices"
	"strings"
)

// asciiCharsets has the starts of the names of the charsets in which ASCII text stands for itself.
var asciiCharsets = []string{
	"utf-8", "utf8", "us-ascii", "ascii", "iso-8859", "iso8859", "iso_8859", "latin", "windows-125", "cp125",
	"gb", "big5", "euc", "shift_jis", "shift-jis", "sjis", "windows-31j", "koi8",
}

// KeepsASCII reports whether every charset that a content type names, if any, is one in which
// ASCII text stands for itself. In UTF-7, UTF-16 or EBCDIC, an application finds fields that
// no search here does. The content type must be in lower case.
func KeepsASCII(contentType string) bool {
	for parameter := range strings.SplitSeq(contentType, ";") {
		name, charset, _ := strings.Cut(parameter, "=")
		name, charset = strings.TrimSpace(name), strings.Trim(charset, " \t\"'")
		known := charset == "" || slices.ContainsFunc(asciiCharsets, func(start string) bool { return strings.HasPrefix(charset, start) })
		if name == "charset" && !known || strings.HasPrefix(name, "charset*") {
			return false
		}
	}
	return true
}
