package terminal

import (
	"strings"
	"testing"
)

func TestTextIsMadeSafeAndReadable(t *testing.T) {
	for _, c := range [][2]string{
		{Safe("请 \"a\"\n\x1b[2J\xff\u202e"), `请 "a"\n\x1b[2J\xff\u202e`},
		{Safe(strings.Repeat("é", 201)), strings.Repeat("é", 200) + "…"},
		{Count(1, "test"), "1 test"},
		{Count(100_000, "test"), "100,000 tests"},
		{Number(1_234_567), "1,234,567"},
		{(&Page{Colour: true}).Paint(Red, "a"), "\x1b[31ma\x1b[0m"},
		{new(Page).Paint(Red, "a"), "a"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
