package accesslog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"extauthz/internal/terminal"
)

// longestLine is four times the headers that Envoy accepts by default.
const longestLine = 256 << 10

// A Source is one log, plain or gzipped.
type Source struct {
	Name string
	io.Reader
}

// A Skip is a line that gave no request.
type Skip struct {
	File   string `json:"file"`
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
	// Text is the start of the line, made printable.
	Text string `json:"text"`
}

func (s *Skip) String() string { return fmt.Sprintf("%s:%d: %s: %s", s.File, s.Line, s.Reason, s.Text) }

// A file is a source being read.
type file struct {
	name  string
	lines *bufio.Reader
	line  int64
	// head is the entry read last, or nil at the end.
	head      *Entry
	skipped   int64
	firstSkip *Skip
}

// open reads up to the first entry, which there must be.
func open(source Source, p *parser) (*file, error) {
	raw := bufio.NewReaderSize(source.Reader, 64<<10)
	var plain io.Reader = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" { // a failure shows at the next read
		var err error
		if plain, err = gzip.NewReader(raw); err != nil {
			return nil, fmt.Errorf("%s: %w", source.Name, err)
		}
	}
	f := &file{name: source.Name, lines: bufio.NewReaderSize(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), longestLine)}
	switch err := f.advance(p); {
	case err != nil:
		return nil, err
	case f.head != nil:
		return f, nil
	case f.firstSkip == nil:
		return nil, fmt.Errorf("%s: no readable line: the log is empty", f.name)
	}
	return nil, fmt.Errorf("%s: no readable line; give a log in Envoy's or Istio's default format, text or JSON, "+
		"or in the combined log format, with one request to a line\n%v", f.name, f.firstSkip)
}

// advance sets head to the next entry.
func (f *file) advance(p *parser) error {
	for f.head = nil; f.head == nil; {
		f.line++
		line, err := f.lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			f.skip(line, errTooLong)
			for line = nil; errors.Is(err, bufio.ErrBufferFull); {
				_, err = f.lines.ReadSlice('\n')
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("%s:%d: the log cannot be read to its end: %w", f.name, f.line, err)
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			var problem error
			if f.head, problem = p.parse(string(line)); problem != nil {
				f.skip(line, problem)
			}
		} else if err != nil {
			break
		}
	}
	return nil
}

func (f *file) skip(line []byte, why error) {
	if f.skipped++; f.firstSkip == nil {
		f.firstSkip = &Skip{f.name, f.line, why.Error(), terminal.Safe(string(line))}
	}
}
